//! The progress bar, which shows on standard error when that is a terminal, and the notes above it.

use indicatif::{ProgressBar, ProgressStyle};
use unsee::Run;

/// Clears itself when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg:22} {wide_bar} {percent:>3}% {elapsed:>4}");
        Self(ProgressBar::no_length().with_style(style.expect("the template is valid")))
    }

    pub fn watch(&self, run: Run) -> Run {
        let (bar, paused) = (self.0.clone(), self.0.clone());
        run.heard(move |note| paused.suspend(|| eprintln!("{note}"))).watched(move |progress| {
            if bar.message() != progress.stage || bar.length() != Some(progress.total as u64) {
                bar.set_length(progress.total as u64);
                bar.set_position(progress.done as u64);
                bar.set_message(progress.stage.to_owned());
            }
            bar.set_position(progress.done as u64);
        })
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
