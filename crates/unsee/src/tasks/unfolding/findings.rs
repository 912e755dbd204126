//! What the fit of an unfolder reports about itself.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::{Spectra, Unfolding};
use crate::nn::Training;
use crate::stats::Cuts;
use crate::tasks::{Intake, TextTable};

/// How an unfolder's fit went.
#[derive(Clone, Debug, Serialize)]
pub struct UnfolderSummary {
    /// The version of unsee.
    pub version: &'static str,
    /// The seed.
    pub seed: u64,
    /// How the table was read.
    pub intake: Intake,
    /// How the unfolder is built.
    pub method: Unfolding,
    /// The losses of each network: of both ways, or of the funnel's two bases and then the funnel.
    pub training: Vec<Training>,
    /// Its tests.
    pub closure: Closure,
}

/// The tests of an unfolder on held-out rows. Without pairs there are only `unfolded` and `refolded`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Closure {
    /// How many rows there are.
    pub rows: usize,
    /// Their spectra.
    pub independent: Option<Spectra>,
    /// Their spectra, once their truth is reweighted by a slope and a bump in each target.
    pub reweighted: Option<Spectra>,
    /// Without pairs: one draw of each row's truth, against the other table's.
    pub unfolded: Vec<Match>,
    /// The rows unfolded and folded again, against what was observed. With pairs they are the reweighted ones.
    pub refolded: Vec<Match>,
    /// Where each row's truth lies among its draws.
    pub ranks: Vec<Ranks>,
    /// How well an MLP that sees the truth too tells folded events from simulated ones, where 0.5 is not at all.
    pub folded_auc: Option<f64>,
}

/// The histogram of one column's draws, beside that of what the rows hold.
#[derive(Clone, Debug, Serialize)]
pub struct Match {
    /// The column.
    pub name: String,
    /// Its bins.
    pub cuts: Cuts,
    /// The weight of the draws in each.
    pub drawn: Vec<f64>,
    /// That of the rows' own values.
    pub held: Vec<f64>,
    /// Their [triangular discriminator](crate::stats::triangular).
    pub triangular: f64,
    /// What that would be between two independent samples of one distribution.
    pub noise: f64,
}

/// The rank of one target's truth among its draws, which is uniform if the posterior is right.
#[derive(Clone, Debug, Serialize)]
pub struct Ranks {
    /// The target.
    pub name: String,
    /// The share of the rows in each tenth of the ranks.
    pub shares: Vec<f64>,
    /// The share whose truth lies in the central 68% of the posterior.
    pub within_68: f64,
    /// ... and in the central 95%.
    pub within_95: f64,
    /// What the rows are worth, by their weights.
    pub effective_rows: f64,
}

impl Ranks {
    /// Whether both intervals cover within two points, or within three standard errors.
    fn cover(&self) -> bool {
        [(0.68, self.within_68), (0.95, self.within_95)].into_iter().all(|(level, found): (f64, f64)| {
            (found - level).abs() <= (3. * (level * (1. - level) / self.effective_rows).sqrt()).max(0.02)
        })
    }
}

impl Closure {
    /// Each test that fails, in a few words.
    pub fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        let mut check = |test: &str, names: Vec<&str>| {
            failures.extend((!names.is_empty()).then(|| format!("{test} ({})", names.join(", "))));
        };
        for (test, spectra) in
            [("the independent rows", &self.independent), ("the reweighted truth", &self.reweighted)]
        {
            let targets = spectra.iter().flat_map(|spectra| &spectra.targets);
            check(
                test,
                targets
                    .filter(|own| own.unfolded.agreement.is_some_and(|own| own.pull > 2.))
                    .map(|own| &*own.name)
                    .collect(),
            );
        }
        for (test, matches) in [("the true distribution", &self.unfolded), ("refolding", &self.refolded)] {
            // Four times the noise is beyond chance with many bins, and this many standard errors with few.
            let is_off = |own: &&Match| {
                own.triangular > own.noise * (1. + 10. / (own.cuts.0.len() as f64).sqrt()).max(4.)
            };
            check(test, matches.iter().filter(is_off).map(|own| &*own.name).collect());
        }
        check("coverage", self.ranks.iter().filter(|own| !own.cover()).map(|own| &*own.name).collect());
        let limit = 0.5 + (2.5 / (self.rows as f64).sqrt()).max(0.05);
        check(
            "folding",
            self.folded_auc
                .filter(|&auc| auc > limit)
                .map(|_| "a classifier tells it from the simulation")
                .into_iter()
                .collect(),
        );
        failures
    }

    /// The figures of each test.
    pub fn tables(&self) -> Vec<TextTable> {
        let matches = |caption: &str, matches: &[Match]| {
            let lines = matches.iter().map(|own| {
                vec![own.name.clone(), format!("{:.3}", own.triangular), format!("{:.3}", own.noise)]
            });
            (!matches.is_empty()).then(|| {
                TextTable::new(caption, &["column", "triangular discriminator (×1000)", "noise"], lines)
            })
        };
        let ranks = self.ranks.iter().map(|own| {
            vec![
                own.name.clone(),
                format!("{:.1}%", 100. * own.within_68),
                format!("{:.1}%", 100. * own.within_95),
            ]
        });
        let tables = [
            self.independent.as_ref().and_then(|spectra| spectra.agreement("Independent rows")),
            self.reweighted.as_ref().and_then(|spectra| spectra.agreement("Reweighted truth")),
            matches("Unfolded rows, against the table of the truth.", &self.unfolded),
            matches("Rows that are unfolded and folded again, against what was observed.", &self.refolded),
            (!self.ranks.is_empty()).then(|| {
                TextTable::new(
                    "How often a row's truth lies in the central interval of its draws.",
                    &["target", "68%", "95%"],
                    ranks,
                )
            }),
        ];
        tables.into_iter().flatten().collect()
    }
}

impl Display for Closure {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "Closure on {} held-out rows: ", self.rows)?;
        match &self.failures()[..] {
            [] => write!(out, "every test passes.")?,
            failures => write!(out, "it fails for {}.", failures.join("; "))?,
        }
        if let Some(auc) = self.folded_auc {
            write!(out, " A classifier tells folded events from simulated ones with an AUC of {auc:.3}.")?;
        }
        if self.independent.is_none() {
            write!(out, " Without pairs, nothing tests the draws of a single row.")?;
        }
        Ok(())
    }
}
