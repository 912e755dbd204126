//! The Rust interface in `benchmarks/`: the seconds that a task takes, once its model and its table are in memory.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use unsee::io::Reader;
use unsee::{Density, Device, Draws, Eraser, Input, Model, Removal, Roles, Run, Settings};

/// The allocator of the command line.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    task: Task,
    table: PathBuf,
    /// For `rerank` and `report`, it lies beside the other files of `discover`, and `labels.csv`
    model: Option<PathBuf>,
    /// The steps of a fit, or the draws of each row
    #[arg(long)]
    count: Option<usize>,
    #[arg(long, default_value = "cpu")]
    device: String,
}

/// A fit has the features `x*` and the known factor `k`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Task {
    Read,
    FitDensity,
    FitEraser,
    Residual,
    Edit,
    Score,
    Sample,
    Unfold,
    Encode,
    Decode,
    Rerank,
    Report,
}

/// Work of over ten seconds is timed once, and of over one twice. Any other gets the median of five more rounds.
fn time<T>(work: impl Fn() -> unsee::Result<T>) -> Result<f64> {
    let round = |calls: usize| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| work().map(|result| drop(black_box(result))))?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    let first = round(1)?;
    if first > 1. {
        return Ok(if first > 10. { first } else { first.min(round(1)?) });
    }
    let mut rounds = (0..5).map(|_| round(1 + (0.1 / first) as usize)).collect::<Result<Vec<_>>>()?;
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[2])
}

fn seconds(Arguments { task, table: path, model, count, .. }: Arguments) -> Result<f64> {
    let (read, run) = (|path: &PathBuf| Reader::open(path)?.read_all(), &Run::default());
    if task == Task::Read {
        return time(|| Ok(read(&path)?));
    }
    let in_memory = |table| anyhow::Ok(Input::from(Reader::of_batches("table", vec![table])?));
    let table = read(&path)?;
    let input = in_memory(table.clone())?;
    let Some(model_path) = model else {
        let roles = Roles { features: vec!["x*".into()], known: vec!["k".into()], ..Roles::default() };
        let settings = Settings { roles, steps: count, ..Settings::default() };
        let rows = || input.sample(None, &settings.roles, run).map(|sample| sample.table);
        return match task {
            Task::FitDensity => time(|| Density::fit(&rows()?, &settings, run)),
            _ => time(|| Eraser::fit(&rows()?, &settings, run)),
        };
    };
    let model = Model::load(&model_path)?;
    match task {
        Task::Residual => time(|| model.eraser()?.residual(&table, Removal::default())),
        Task::Edit => time(|| model.eraser()?.edit(&table, &[("k", "0")])),
        Task::Score => time(|| model.density()?.score(&table)),
        Task::Sample => {
            time(|| model.density()?.sample(table.num_rows(), None, run)?.collect::<unsee::Result<Vec<_>>>())
        }
        Task::Unfold => time(|| model.unfolder()?.unfold(&table, Draws::of(count.unwrap_or(100)), run)),
        Task::Encode => time(|| model.autoencoder()?.encode(&table)),
        Task::Decode => time(|| model.autoencoder()?.decode(&table)),
        _ => {
            let [scores, residuals, labels] = ["scores.parquet", "residuals.parquet", "labels.csv"]
                .map(|name| in_memory(read(&model_path.with_file_name(name))?));
            let (results, labels) = ([&scores?, &residuals?], labels?);
            time(|| {
                let ranking = unsee::rerank(&model, &input, results, &labels, run)?;
                let shown = (task == Task::Report)
                    .then(|| ranking.explore(&model, &input, results, run))
                    .transpose()?;
                Ok(shown.map(|shown| unsee_report::render_reranking(&path, &shown)))
            })
        }
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    println!("{}", Device::open(&arguments.device)?.pool(0)?.install(|| seconds(arguments))?);
    Ok(())
}
