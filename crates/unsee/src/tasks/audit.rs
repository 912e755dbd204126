//! The audit of an eraser: what it removed and what it kept, measured on rows that it did not train on.

use faer::Mat;
use rayon::prelude::*;
use serde::Serialize;

use super::intake::Prepared;
use super::spread_probe::probe_spread;
use super::unused::{UnusedColumn, unused_columns};
use super::verdict::{judge, suggest_remedy};
use super::{Eraser, Metric, Removal, Verdict};
use crate::columns::{Factor, FactorKind};
use crate::coordinates::standardised;
use crate::matrix::{from_columns, take_rows};
use crate::run::random;
use crate::stats::{ProbeRows, ProbeScores, Regression, Target, probe, r_squared, regress};
use crate::{Result, Run};

/// The most rows that a probe learns from.
const PROBE_ROWS: usize = 10_000;
/// With fewer test rows than this, a probe's figure means little.
pub(super) const FEWEST_TEST_ROWS: usize = 30;

/// What an eraser removed, and what it kept.
#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    /// The worst of the factors' verdicts.
    pub verdict: Verdict,
    /// The probes of each known factor.
    pub factors: Vec<FactorAudit>,
    /// What survived.
    pub kept: Kept,
    /// The rows on which the probes were judged.
    pub test_rows: usize,
}

/// How well one known factor can be read.
#[derive(Clone, Debug, Serialize)]
pub struct FactorAudit {
    /// The factor.
    pub name: String,
    /// What the figures are.
    pub metric: Metric,
    /// The figure of a guess.
    pub chance: f64,
    /// The probes, unless there were too few rows.
    pub probes: Option<Probes>,
    /// Whether it is gone.
    pub verdict: Verdict,
    /// What to try next, if the factor is not removed or the audit lacks power.
    pub advice: Option<String>,
}

impl FactorAudit {
    /// "linear / MLP / spread" before, for the linear residual, and after; empty without probes.
    pub fn probe_texts(&self) -> [String; 3] {
        let text = |ProbeResults { linear, mlp, spread }| {
            format!("{linear:.2} / {mlp:.2} / {spread:.2}").replace("-0.00", "0.00")
        };
        self.probes
            .map(|probes| [probes.before, probes.linear_residual, probes.after].map(text))
            .unwrap_or_default()
    }
}

/// The probes of one factor in three representations.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Probes {
    /// The features.
    pub before: ProbeResults,
    /// The features less their linear regression on the known factors.
    pub linear_residual: ProbeResults,
    /// The eraser's residual.
    pub after: ProbeResults,
}

/// The R² or balanced accuracy of each probe of one factor in one representation.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ProbeResults {
    /// Logistic or least-squares regression.
    pub linear: f64,
    /// A multilayer perceptron.
    pub mlp: f64,
    /// The linear probe of the absolute deviations, which detects a dependence of the spread.
    pub spread: f64,
}

impl ProbeResults {
    /// The highest of the three.
    pub fn best(self) -> f64 {
        self.linear.max(self.mlp).max(self.spread)
    }
}

/// What survived the removal.
#[derive(Clone, Debug, Serialize)]
pub struct Kept {
    /// The directions in the residual.
    pub directions: usize,
    /// The nearly null directions that are not.
    pub left_out: usize,
    /// The share of the standardised features' variance in the directions of the residual.
    pub variance: f64,
    /// The share of the linear residual's variance that a linear map recovers from the eraser's.
    pub linear_residual_recovered: f64,
    /// Columns that the eraser never saw, by how well its residual predicts them.
    pub unused_columns: Vec<UnusedColumn>,
}

/// Probes learn from the eraser's training rows, of which there are many, and are stopped and judged on the
/// held-out ones.
pub(super) fn audit(
    eraser: &Eraser,
    data: &Prepared,
    [training, held_out]: [&[usize]; 2],
    training_steps: usize,
    run: &Run,
) -> Result<Audit> {
    let (Prepared { rows, .. }, factors) = (data, &data.columns.known.factors);
    run.report(0, factors.len());
    let (stopping, test) = held_out.split_at(held_out.len() / 3);
    let mut parts = Vec::new();
    for part in [training, stopping, test] {
        let part = rows.counting(part);
        let drawn = if part.is_empty() { Vec::new() } else { rows.drawn(&part, &mut run.rng(random::ROWS))? };
        parts.push(drawn[..part.len().min(PROBE_ROWS)].to_vec());
    }
    let (chosen, split) =
        (parts.concat(), Split { stopping: parts[0].len(), test: parts[0].len() + parts[1].len() });
    let (features, codes) = (take_rows(&*eraser.seen(rows)?, &chosen), take_rows(&rows.known, &chosen));
    let before = eraser.directions.standard(&features);
    let after = eraser.residual_of(&features, &codes, Removal::default())?;
    let targets: Vec<_> =
        factors.iter().enumerate().map(|(j, factor)| target(factor, codes.col_as_slice(j))).collect();
    let everywhere = split.rows(&vec![0.; chosen.len()]);
    let linear = &before - regress(&design(&targets, &codes), &before, &everywhere.training);

    let mut audits = Vec::new();
    for (j, (factor, target)) in factors.iter().zip(&targets).enumerate() {
        let rows = split.rows(codes.col_as_slice(j));
        let scores = || {
            let views = [&before, &linear, &after];
            let scores = views
                .par_iter()
                .map(|x| {
                    let ProbeScores { linear, mlp } = probe(x, target, &rows, &run.silent())?;
                    Ok(ProbeResults { linear, mlp, spread: probe_spread(x, target, &rows) })
                })
                .collect::<Result<Vec<_>>>()?;
            Ok::<_, crate::Error>(Probes { before: scores[0], linear_residual: scores[1], after: scores[2] })
        };
        let probes = rows.are_enough(FEWEST_TEST_ROWS).then(scores).transpose()?;
        let mut audit = judge(&factor.name, target, &rows, before.ncols(), probes);
        let has_integer_values = matches!(factor.kind, FactorKind::Continuous { .. })
            && codes.col(j).iter().all(|code| code.is_nan() || code.fract() == 0.);
        audit.advice = suggest_remedy(&audit, has_integer_values, training_steps);
        audits.push(audit);
        run.report(j + 1, factors.len());
    }

    let (variances, directions) = (eraser.directions.variances(), eraser.directions());
    let kept = Kept {
        directions,
        left_out: variances.len() - directions,
        variance: variances[..directions].iter().sum::<f64>() / variances.iter().sum::<f64>(),
        linear_residual_recovered: recovered(
            &Regression::new(&after, &everywhere.training),
            &linear,
            &everywhere.test,
        ),
        unused_columns: unused_columns(data, (&chosen, &split), [&before, &after], run)?,
    };
    let verdict = audits.iter().map(|audit| audit.verdict).max().unwrap_or(Verdict::NothingToRemove);
    Ok(Audit { verdict, factors: audits, kept, test_rows: everywhere.test.len() })
}

/// Where the stopping rows and the test rows start.
pub(super) struct Split {
    stopping: usize,
    test: usize,
}

impl Split {
    /// The rows of each part in which `values` is known.
    pub fn rows(&self, values: &[f64]) -> ProbeRows {
        let known = |rows: std::ops::Range<usize>| rows.filter(|&row| values[row].is_finite()).collect();
        ProbeRows {
            training: known(0..self.stopping),
            stopping: known(self.stopping..self.test),
            test: known(self.test..values.len()),
        }
    }
}

pub(super) fn target(factor: &Factor, codes: &[f64]) -> Target {
    match &factor.kind {
        FactorKind::Category(levels) => {
            Target::Class(codes.iter().map(|&code| code as usize).collect(), levels.0.len())
        }
        FactorKind::Continuous { .. } => Target::Number(standardised(codes)),
    }
}

/// The regressors of plain linear residualisation: each quantity, and an indicator of each level.
fn design(targets: &[Target], codes: &Mat<f64>) -> Mat<f64> {
    let columns = targets.iter().zip(codes.col_iter()).flat_map(|(target, codes)| match target {
        Target::Number(values) => vec![values.clone()],
        Target::Class(_, levels) => (0..*levels)
            .map(|level| codes.iter().map(|&code| f64::from(code == level as f64)).collect())
            .collect(),
    });
    from_columns(codes.nrows(), &columns.collect::<Vec<_>>())
}

/// The R² of linear regression, over all columns of `y` together.
pub(super) fn recovered(regression: &Regression, y: &Mat<f64>, test: &[usize]) -> f64 {
    let (truth, guess) = (take_rows(y, test), take_rows(&regression.predict(y), test));
    let flat =
        |matrix: &Mat<f64>| matrix.col_iter().flat_map(|column| column.iter().copied()).collect::<Vec<_>>();
    r_squared(&flat(&truth), &flat(&guess))
}
