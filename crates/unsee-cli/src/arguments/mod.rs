//! What users type.

mod compression;
mod table;
mod unfolding;

use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use unsee::flow::Description;
use unsee::{Settings, Shard, Window};

pub use self::compression::Compression;
pub use self::table::Table;
pub use self::unfolding::{Histograms, Response};

/// Remove what you already know from your data, and find what is left.
///
/// Tables are Parquet, CSV, ECSV, FITS, HDF5, NumPy or IDX files, or folders of images; the name picks the format.
#[derive(Parser)]
#[command(name = "unsee", bin_name = "unsee", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The same seed gives the same results, on any number of threads
    #[arg(long, global = true, default_value_t = 0, help_heading = "Everywhere")]
    pub seed: u64,
    /// How many threads to use [default: all cores]
    #[arg(long, global = true, value_parser = value_parser!(u16).range(1..=1024), help_heading = "Everywhere")]
    pub threads: Option<u16>,
    /// Where networks run: cpu or, in a build with that feature, cuda, cuda-bf16 or metal; cuda:1 is the second card
    #[arg(long, global = true, default_value = "cpu", help_heading = "Everywhere")]
    pub device: String,
}

#[derive(Subcommand)]
pub enum Command {
    /// Remove the known factors, audit that, rank the odd rows and write a report
    Discover {
        #[command(flatten)]
        fit: Fit,
        /// The folder for the model, residuals, scores, summary and report
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
    },
    /// Fit one model
    Fit {
        /// Which model
        kind: Kind,
        #[command(flatten)]
        fit: Fit,
        #[command(flatten)]
        compression: Compression,
        #[command(flatten)]
        response: Response,
        /// The model file to write
        #[arg(short, long, value_name = "MODEL", help_heading = "Options")]
        output: PathBuf,
    },
    /// Write what is left of each row once the known factors are removed
    Residual {
        #[command(flatten)]
        files: Files,
        /// 1 removes the known factors, and 0 keeps them
        #[arg(long, default_value_t = 1., allow_negative_numbers = true)]
        guidance: f64,
        /// Where to stop: 0 is the whole way, and 1 gives the whitened features
        #[arg(long, default_value_t = 0., allow_negative_numbers = true)]
        time: f64,
    },
    /// Write the score, log-density and p-value of each row, and the columns that drive the strange ones
    Score {
        #[command(flatten)]
        files: Files,
        /// A column of true/false or 1/0 that marks real finds, to judge the score and three baselines by
        #[arg(long, value_name = "COLUMN")]
        truth: Option<String>,
        /// The column that says how much each row counts in that
        #[arg(long, value_name = "COLUMN", requires = "truth")]
        weight: Option<String>,
        /// Where the log-density is a bound, the importance samples that tighten it [default: 32; 1 for images]
        #[arg(long, value_name = "K", value_parser = value_parser!(u16).range(1..))]
        samples: Option<u16>,
    },
    /// Write each row as it would be with other known factors
    Edit {
        #[command(flatten)]
        files: Files,
        /// The new value of a known factor; repeat it, or separate pairs by commas. NAME=window moves rows into the window that the fit left out
        #[arg(long, required = true, value_name = "NAME=VALUE")]
        set: Vec<String>,
    },
    /// Write the mean and the log-variance of each row's latent
    Encode {
        #[command(flatten)]
        files: Files,
    },
    /// Write the image or the vector that each latent stands for
    Decode {
        #[command(flatten)]
        files: Files,
    },
    /// Write draws of the truth behind each observed row, and the unfolded histograms of all
    Unfold {
        #[command(flatten)]
        files: Files,
        /// How many draws a row gets; with more than one, each column holds a list
        #[arg(short = 'n', long, default_value_t = 100)]
        draws: usize,
        #[command(flatten)]
        histograms: Histograms,
    },
    /// Write what would be observed of each true row
    Fold {
        #[command(flatten)]
        files: Files,
        /// How many draws a row gets; with more than one, each column holds a list
        #[arg(short = 'n', long, default_value_t = 1)]
        draws: usize,
    },
    /// Turn any score into a p-value that is uniform given the known factors, and show what cuts do to their spectra
    Calibrate {
        #[command(flatten)]
        table: Table,
        /// The column of scores
        #[arg(long, value_name = "COLUMN", default_value = "score")]
        score: String,
        /// A low score is the strange one, as with a log-density
        #[arg(long)]
        low_is_strange: bool,
        /// A table of background to calibrate on [default: the table itself, less the rows that --truth marks]
        #[arg(long, value_name = "TABLE")]
        reference: Option<PathBuf>,
        /// The table to write; its summary and its report go beside it
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
    },
    /// Rank all rows anew, from the labels that were saved in a report
    Rerank {
        /// The folder that `discover` wrote
        folder: PathBuf,
        /// The table that it was given
        data: PathBuf,
        /// The second table that it was given
        #[arg(long, value_name = "TABLE")]
        join: Option<PathBuf>,
        /// A table of `id` or `row`, and `label`: interesting or ordinary
        #[arg(long, value_name = "TABLE")]
        labels: PathBuf,
        /// The table to write
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
        /// A report to write, with the next rows to label
        #[arg(long, value_name = "HTML")]
        report: Option<PathBuf>,
    },
    /// List a table's columns, what is missing or suspect in them, and the role that each would get
    Inspect {
        #[command(flatten)]
        table: Table,
    },
    /// Generate new rows
    Sample {
        /// A model with a density
        model: PathBuf,
        /// How many rows [default: one for each row of --given]
        #[arg(short = 'n', long = "rows", required_unless_present = "given")]
        count: Option<usize>,
        /// A table of known factors, used in order and over again [default: those of training rows]
        #[arg(long, value_name = "TABLE")]
        given: Option<PathBuf>,
        /// The table to write
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    /// For `residual` and `edit`
    Eraser,
    /// For `score` and `sample`
    Density,
    /// For `encode` and `decode`, and for the other models of images
    Autoencoder,
    /// For `unfold` and `fold`; its summary and its report go beside it
    Unfolder,
}

#[derive(Args)]
pub struct Files {
    /// A file that `fit` or `discover` wrote
    pub model: PathBuf,
    /// The table to read
    pub data: PathBuf,
    /// A second table with further columns, matched by the model's id
    #[arg(long, value_name = "TABLE")]
    pub join: Option<PathBuf>,
    /// Only the i-th of n equal runs of rows, with i from 0
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    pub shard: Shard,
    /// The table to write
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
}

impl Files {
    pub fn inputs(&self) -> Vec<&Path> {
        [&self.model, &self.data].into_iter().chain(&self.join).map(PathBuf::as_path).collect()
    }
}

#[derive(Args)]
pub struct Fit {
    #[command(flatten)]
    pub table: Table,
    /// The most training steps for each model [default: by the number of rows]
    #[arg(long)]
    pub steps: Option<usize>,
    /// A model whose autoencoder gives the features [default: a new one, for an eraser of images]
    #[arg(long, value_name = "MODEL")]
    pub autoencoder: Option<PathBuf>,
    /// A YAML file with the layers of the density's flow; see docs/flows.md [default: a funnel that suits the data]
    #[arg(long, value_name = "FILE")]
    pub flow: Option<PathBuf>,
    /// A window in a known factor, such as a signal region, whose rows the eraser or the density does not see
    #[arg(long, value_name = "NAME=LOW:HIGH")]
    pub leave_out: Option<Window>,
}

impl Fit {
    pub fn settings(&self) -> unsee::Result<Settings> {
        let flow = self.flow.as_ref().map(Description::load).transpose()?;
        Ok(Settings {
            roles: self.table.roles(),
            steps: self.steps,
            flow,
            leave_out: self.leave_out.clone(),
            unet: None,
        })
    }
}

/// The pairs in `--set` arguments. A comma starts a new pair only where a name and `=` follow it.
pub fn changes(arguments: &[String]) -> anyhow::Result<Vec<(String, String)>> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    for (index, piece) in arguments.iter().flat_map(|argument| argument.split(',').enumerate()) {
        match (piece.split_once('='), pairs.last_mut()) {
            (Some((name, value)), _) => pairs.push((name.into(), value.into())),
            (None, Some((_, value))) if index > 0 => value.extend([",", piece]),
            (None, _) => anyhow::bail!("--set takes NAME=VALUE, not '{piece}'"),
        }
    }
    Ok(pairs)
}
