//! Summaries, metrics, baselines, splits and probes.

mod baselines;
mod bayes;
mod histogram;
mod metrics;
mod probe;
mod regression;
mod reservoir;
mod roc;
mod split;
mod tail;

pub(crate) use baselines::{isolation, mahalanobis, neighbours};
pub(crate) use bayes::iterative_bayes;
pub use histogram::{Cuts, jensen_shannon, shares, triangular};
pub(crate) use histogram::{effective_rows, sums};
pub(crate) use metrics::{FIT_ROWS, deviation, log_add_exp, quantile, range, sorted, sorted_sample};
pub use metrics::{auc, balanced_accuracy, figure, mean, r_squared};
pub(crate) use probe::{ProbeRows, Target, predict, probe};
pub use probe::{ProbeScores, probes, two_sample_auc};
pub(crate) use regression::{Regression, regress};
pub(crate) use reservoir::Reservoir;
pub use roc::{Roc, RocPoint};
pub(crate) use split::Shuffle;
pub(crate) use tail::{FALSE_DISCOVERY_RATE, ParetoTail, TailTest};
