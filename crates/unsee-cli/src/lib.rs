//! The `unsee` command, which the Python package runs too.

mod apply;
mod arguments;
mod calibrate;
mod commands;
mod discovery;
mod fit;
pub mod print;
mod progress;
mod reading;
mod reports;
mod rerank;
mod unfolding;

use std::ffi::OsString;

use clap::Parser;

use crate::arguments::Arguments;
pub use crate::discovery::Discovery;

/// Runs the command in `arguments`, after the program's name, and gives its exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let words: Vec<_> = arguments.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match run(Arguments::parse_from(arguments), &words) {
        Ok(text) => {
            // The work is done and saved, so a reader that has gone away is no failure.
            let _ = std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes());
            0
        }
        Err(error) => {
            eprintln!("error: {error}");
            1
        }
    }
}

fn run(arguments: Arguments, words: &[String]) -> anyhow::Result<String> {
    let pool = unsee::Device::open(&arguments.device)?.pool(arguments.threads.map_or(0, usize::from))?;
    let bar = progress::Bar::new();
    let run = bar.watch(unsee::Run::seeded(arguments.seed));
    pool.install(|| arguments.command.run(words, &run))
}
