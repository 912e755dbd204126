//! What the experiments share: their options, and writing their results.

// Each experiment uses a part.
#![allow(dead_code)]

pub mod classifier;
pub mod figure;
pub mod tables;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use unsee::arrow::array::RecordBatch;
use unsee::candle::Tensor;
use unsee::io::AtomicFile;
use unsee::{Run, TextTable};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Args)]
pub struct Options {
    /// The folder for the table and the figures
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// How large the models are, and how long they train
    #[arg(long, default_value = "cpu")]
    size: Size,
    /// The most training steps for each model [default: by the size]
    #[arg(long)]
    pub steps: Option<usize>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Size {
    /// Minutes on two cores
    Cpu,
    Paper,
}

impl Options {
    /// The one of the two that goes with the size.
    pub fn pick<T>(&self, cpu: T, paper: T) -> T {
        match self.size {
            Size::Cpu => cpu,
            Size::Paper => paper,
        }
    }

    /// Training keeps checkpoints, so the same command goes on after an interruption.
    pub fn run(&self) -> Run {
        let interval = std::time::Duration::from_secs(60);
        Run::seeded(self.seed)
            .heard(|note| eprintln!("{note}"))
            .checkpointed(self.output.join(".checkpoint"), interval)
    }

    pub fn save(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(AtomicFile::with(self.output.join(name), contents.as_ref())?.commit()?)
    }

    pub fn save_table(&self, name: &str, table: &RecordBatch) -> Result<()> {
        Ok(unsee::io::write(self.output.join(name), table)?)
    }

    /// Prints the experiment's results and saves them as Markdown, which ends it.
    pub fn finish(&self, text: &str) -> Result<()> {
        print!("{text}");
        self.save("table.md", text)?;
        unsee::nn::discard_checkpoints(&self.output.join(".checkpoint"));
        Ok(())
    }
}

/// The first two lines of a Markdown table, given its column names between bars.
pub fn header(names: &str) -> String {
    format!("| {names} |\n{}|\n", "|---".repeat(names.split('|').count()))
}

pub fn markdown(TextTable { caption, cells }: &TextTable) -> String {
    let lines: String = cells[1..].iter().map(|line| format!("| {} |\n", line.join(" | "))).collect();
    format!("{caption}\n\n{}{lines}", header(&cells[0].join(" | ")))
}

pub fn column(matrix: &Tensor, index: usize) -> Result<Vec<f64>> {
    Ok(matrix.get_on_dim(1, index)?.to_vec1::<f32>()?.into_iter().map(f64::from).collect())
}
