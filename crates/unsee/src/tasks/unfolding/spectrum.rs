//! Unfolded histograms, their covariance, and how they agree with the truth.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use faer::Mat;
use serde::Serialize;

use super::Prior;
use crate::Result;
use crate::columns::{Columns, assemble, doubles, lists, named};
use crate::matrix::{centred, column_means};
use crate::stats::{Cuts, deviation, mean, triangular};
use crate::tasks::TextTable;

/// The unfolded histograms of a table.
#[derive(Clone, Debug, Serialize)]
pub struct Spectra {
    /// The rows that were unfolded.
    pub rows: usize,
    /// Those that could not be, because nothing of them is observed or they are unlike the simulation.
    pub left_out: usize,
    /// Of both methods.
    pub iterations: usize,
    /// One for each target.
    pub targets: Vec<Spectrum>,
    /// The prior of the last iteration, to draw single events with.
    #[serde(skip)]
    pub prior: Prior,
}

/// The histograms of one target, in events.
#[derive(Clone, Debug, Serialize)]
pub struct Spectrum {
    /// The target.
    pub name: String,
    /// Its bins.
    pub cuts: Cuts,
    /// The level of each bin, if it is a category.
    pub levels: Option<Vec<String>>,
    /// The simulation's truth, with the data's known factors and as many observed events.
    pub simulation: Vec<f64>,
    /// By the unfolder.
    pub unfolded: Estimate,
    /// By iterative Bayesian unfolding of the posterior means.
    pub bayes: Estimate,
    /// The data's own truth, if they have it.
    pub truth: Option<Vec<f64>>,
}

/// One method's histogram.
#[derive(Clone, Debug, Serialize)]
pub struct Estimate {
    /// The weight in each bin.
    pub counts: Vec<f64>,
    /// The deviation of each, over bootstrap replicas of both the data and the simulation.
    pub errors: Vec<f64>,
    /// The covariance of each bin with all bins of all targets, in order.
    #[serde(skip)]
    pub covariance: Vec<Vec<f64>>,
    /// With the data's own truth.
    pub agreement: Option<Agreement>,
}

/// How a histogram agrees with the truth of the same events.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Agreement {
    /// The [triangular discriminator](triangular).
    pub triangular: f64,
    /// Its deviation over the replicas.
    pub error: f64,
    /// The root mean square over the bins of the difference, in units of its deviation. It is about 1 without a bias.
    pub pull: f64,
}

/// The histograms of one target in one replica.
pub(super) struct Counts {
    pub simulation: Vec<f64>,
    pub unfolded: Vec<f64>,
    pub bayes: Vec<f64>,
    pub truth: Option<Vec<f64>>,
}

type Method = fn(&Counts) -> &Vec<f64>;

fn estimates(method: Method, counts: &[Counts], replicas: &[Vec<Counts>]) -> Vec<Estimate> {
    let flat: Vec<Vec<_>> =
        replicas.iter().map(|own| own.iter().flat_map(method).copied().collect()).collect();
    let all = Mat::from_fn(flat.len(), counts.iter().flat_map(method).count(), |i, j| flat[i][j]);
    let all = centred(all.as_ref(), &column_means(all.as_ref()));
    let covariance =
        all.transpose() * &all * if flat.len() > 1 { 1. / (flat.len() - 1) as f64 } else { f64::NAN };
    let mut bins = 0..;
    let each = counts.iter().enumerate().map(|(target, own)| {
        let bins: Vec<_> = bins.by_ref().take(method(own).len()).collect();
        Estimate {
            counts: method(own).clone(),
            errors: bins.iter().map(|&bin| covariance[(bin, bin)].sqrt()).collect(),
            covariance: bins.iter().map(|&bin| covariance.col_as_slice(bin).into()).collect(),
            agreement: agreement(
                method,
                own,
                &Vec::from_iter(replicas.iter().map(|replica| &replica[target])),
            ),
        }
    });
    each.collect()
}

fn agreement(method: Method, counts: &Counts, replicas: &[&Counts]) -> Option<Agreement> {
    let spread = |figure: &dyn Fn(&Counts) -> Option<f64>| {
        Some((
            figure(counts)?,
            deviation(&replicas.iter().map(|own| figure(own)).collect::<Option<Vec<_>>>()?),
        ))
    };
    let (triangular, error) = spread(&|own| Some(triangular(method(own), own.truth.as_ref()?)))?;
    let pulls = (0..method(counts).len())
        .filter_map(|bin| spread(&|own| Some(method(own)[bin] - own.truth.as_ref()?[bin])));
    let squares: Vec<_> =
        pulls.filter(|(_, error)| *error > 0.).map(|(offset, error)| (offset / error).powi(2)).collect();
    Some(Agreement { triangular, error, pull: mean(&squares).sqrt() })
}

impl Spectrum {
    /// The triangular discriminator of the simulation from the data's truth.
    pub fn prior_triangular(&self) -> Option<f64> {
        Some(triangular(&self.simulation, self.truth.as_ref()?))
    }
}

impl Spectra {
    pub(super) fn of_counts(
        (columns, cuts): (&Columns, &[Cuts]),
        counts: &[Counts],
        replicas: &[Vec<Counts>],
    ) -> Vec<Spectrum> {
        let methods: [Method; 2] = [|own| &own.unfolded, |own| &own.bayes];
        let [unfolded, bayes] = methods.map(|method| estimates(method, counts, replicas));
        let all = columns.features().enumerate().zip(counts).zip(unfolded.into_iter().zip(bayes));
        let spectra = all.map(|(((j, name), counts), (unfolded, bayes))| Spectrum {
            name: name.to_owned(),
            cuts: cuts[j].clone(),
            levels: columns.levels_of(j),
            simulation: counts.simulation.clone(),
            unfolded,
            bayes,
            truth: counts.truth.clone(),
        });
        spectra.collect()
    }

    /// A row for each bin of each target. A covariance is a list with an element for each row.
    pub fn table(&self) -> Result<RecordBatch> {
        let bins: Vec<_> =
            self.targets.iter().flat_map(|own| (0..own.cuts.bins()).map(move |bin| (own, bin))).collect();
        let column = |name: &str, cell: &dyn Fn(&Spectrum, usize) -> f64| {
            named(name, doubles(bins.iter().map(|&(own, bin)| cell(own, bin))))
        };
        let covariance = |name: &str, method: fn(&Spectrum) -> &Estimate| {
            let matrix =
                Mat::from_fn(bins.len(), bins.len(), |i, j| method(bins[i].0).covariance[bins[i].1][j]);
            Ok::<_, crate::Error>(named(name, lists(matrix.as_ref(), false)?))
        };
        let mut columns = vec![
            named("target", Arc::new(StringArray::from_iter_values(bins.iter().map(|(own, _)| &own.name)))),
            column("low", &|own, bin| own.cuts.edges(bin)[0]),
            column("high", &|own, bin| own.cuts.edges(bin)[1]),
            column("unfolded", &|own, bin| own.unfolded.counts[bin]),
            column("error", &|own, bin| own.unfolded.errors[bin]),
            column("bayes", &|own, bin| own.bayes.counts[bin]),
            column("bayes_error", &|own, bin| own.bayes.errors[bin]),
            column("simulation", &|own, bin| own.simulation[bin]),
        ];
        if self.targets.iter().any(|own| own.levels.is_some()) {
            let levels = bins.iter().map(|(own, bin)| Some(&own.levels.as_ref()?[*bin]));
            columns.insert(1, named("level", Arc::new(StringArray::from_iter(levels))));
        }
        if self.targets.iter().all(|own| own.truth.is_some()) {
            columns
                .push(column("truth", &|own, bin| own.truth.as_ref().map_or(f64::NAN, |truth| truth[bin])));
        }
        columns.extend([
            covariance("covariance", |own| &own.unfolded)?,
            covariance("bayes_covariance", |own| &own.bayes)?,
        ]);
        assemble(columns)
    }

    /// Each target's distance from the truth, if the data have one, under this caption.
    pub fn agreement(&self, caption: &str) -> Option<TextTable> {
        let text = |own: Agreement| {
            [format!("{:.3} ± {:.3}", own.triangular, own.error), format!("{:.1}", own.pull)]
        };
        let lines = self.targets.iter().map(|own| {
            let start = [own.name.clone(), format!("{:.3}", own.prior_triangular()?)];
            Some([start, text(own.unfolded.agreement?), text(own.bayes.agreement?)].concat())
        });
        let header = ["target", "simulation", "unfolded", "RMS pull", "iterative Bayes", "RMS pull"];
        let caption = format!(
            "{caption}: the triangular discriminator (×1000) from the truth, after {} iterations.",
            self.iterations
        );
        Some(TextTable::new(caption, &header, lines.collect::<Option<Vec<_>>>()?))
    }
}
