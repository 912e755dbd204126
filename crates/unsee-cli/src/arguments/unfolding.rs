//! The options of an unfolder, and of its histograms.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use unsee::{Settings, SpectraSettings, UnfolderSettings, Unfolding};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "For an unfolder")]
pub struct Response {
    /// The columns of the truth, as names and globs; --features are what is observed
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    target: Vec<String>,
    /// How it is built [default: conditional; funnel for --unpaired]
    #[arg(long)]
    method: Option<Method>,
    /// The share of the rows that is left to the closure tests [default: 0.2, up to 100,000 rows]
    #[arg(long, value_name = "SHARE")]
    held_out: Option<f64>,
    /// A table of the targets, whose rows do not go with the observed ones
    #[arg(long, value_name = "TABLE")]
    pub unpaired: Option<PathBuf>,
    /// For --unpaired, a target and a feature that measure the same
    #[arg(long, value_delimiter = ',', value_name = "TARGET=FEATURE", value_parser = anchor)]
    anchor: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    /// A conditional flow for each way
    Conditional,
    /// One map for both ways: augmentation, a flow and a funnel
    Funnel,
}

fn anchor(text: &str) -> Result<(String, String)> {
    let (target, feature) = text.split_once('=').context("expected two columns, such as parton_pt=j1_pt")?;
    Ok((target.into(), feature.into()))
}

impl Response {
    pub fn settings(&self, Settings { roles, steps, flow, .. }: Settings) -> UnfolderSettings {
        let method = self.method.map(|method| match method {
            Method::Conditional => Unfolding::Conditional,
            Method::Funnel => Unfolding::Funnel,
        });
        let (target, anchors) = (self.target.clone(), self.anchor.clone());
        UnfolderSettings { roles, target, method, anchors, steps, flow, held_out: self.held_out }
    }
}

#[derive(Args)]
#[command(next_help_heading = "For the whole table")]
pub struct Histograms {
    /// The iterations that shed the simulation's prior; 1 keeps it [default: 1; 4 with --histograms]
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// The column that says how much each row counts [default: the simulation's, if the table has it]
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// A table to write with each target's unfolded histogram, its covariance, and those of iterative Bayes
    #[arg(long = "histograms", value_name = "OUT", id = "histograms")]
    pub output: Option<PathBuf>,
    /// How many bins, with equally many simulated rows [default: up to 20]
    #[arg(long, value_name = "N", requires = "histograms")]
    bins: Option<usize>,
    /// The edges of one target's bins instead; repeat it for others
    #[arg(long, value_name = "TARGET=A,B,C", value_parser = edges, requires = "histograms")]
    edges: Vec<(String, Vec<f64>)>,
    /// The bootstrap replicas behind the covariance [default: 200]
    #[arg(long, value_name = "N", requires = "histograms", value_parser = clap::value_parser!(u16).range(2..))]
    replicas: Option<u16>,
}

fn edges(text: &str) -> Result<(String, Vec<f64>)> {
    let (target, edges) =
        text.rsplit_once('=').context("expected a target and its edges, such as pt=400,500,700")?;
    Ok((target.into(), edges.split(',').map(|edge| edge.trim().parse()).collect::<Result<_, _>>()?))
}

impl Histograms {
    /// Nothing, if each row is unfolded by itself.
    pub fn settings(&self) -> Result<Option<SpectraSettings>> {
        if self.output.is_none() && self.iterations.is_none_or(|count| count == 1) {
            ensure!(
                self.weight.is_none(),
                "--weight counts only with --histograms or --iterations; give one"
            );
            return Ok(None);
        }
        let usual = SpectraSettings::default();
        Ok(Some(SpectraSettings {
            iterations: self.iterations.unwrap_or(usual.iterations),
            bins: self.bins,
            edges: self.edges.clone(),
            replicas: self.output.as_ref().map_or(0, |_| self.replicas.map_or(usual.replicas, usize::from)),
            weight: self.weight.clone(),
        }))
    }
}
