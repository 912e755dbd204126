//! One message for every way in which a decoder fails on a damaged file, panics included.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::error::{Attempt, Cause};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// A format's name, as messages give it.
#[derive(Clone, Copy)]
pub(crate) struct Decoder(pub &'static str);

impl Decoder {
    pub fn damaged(self, detail: impl Display) -> Cause {
        format!("this is not a whole {} file ({detail}); copy or export it again", self.0).into()
    }

    /// Runs a library's decoder on this thread. Its panics are errors, and print nothing.
    pub fn run<T, E: Display>(self, work: impl FnOnce() -> Result<T, E>) -> Attempt<T> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if !IS_DECODING.get() {
                    report(panic);
                }
            }));
        });
        let was_decoding = IS_DECODING.replace(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        IS_DECODING.set(was_decoding);
        outcome.map_err(|_| self.damaged("it cannot be decoded"))?.map_err(|error| self.damaged(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_an_error() {
        let outcome = Decoder("test").run(|| -> Result<(), String> { panic!("inside the decoder") });
        assert!(outcome.unwrap_err().to_string().contains("not a whole test file"));
        assert!(panic::catch_unwind(|| panic!("outside the decoder")).is_err());
    }

    #[test]
    fn only_other_panics_are_printed() {
        let mut test = std::process::Command::new(std::env::current_exe().unwrap());
        let printed = test.args(["a_panic_is_an_error", "--nocapture"]).output().unwrap().stderr;
        let printed = String::from_utf8_lossy(&printed);
        assert!(printed.contains("outside the decoder") && !printed.contains("inside"), "{printed}");
    }
}
