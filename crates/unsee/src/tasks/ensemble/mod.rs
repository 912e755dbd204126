//! The anomaly score: a soft maximum of the likelihood and of the distances at a coarse and a fine scale.

mod migration;

use std::collections::BTreeMap;

use candle_core::Tensor;
use faer::Mat;
use serde::{Deserialize, Serialize};

pub(super) use self::migration::deserialize_ensemble;
use super::intake::Prepared;
use super::likelihood::Likelihood;
use super::scoring::{SCORE, Scorer};
use crate::coordinates::{Correction, Encoding};
use crate::matrix::take_rows;
use crate::neighborhoods::{DetectionMode, DistanceModel, MAX_TRAINING_ROWS, TrainingPoints};
use crate::run::random;
use crate::stats::{quantile, sorted, sorted_sample};
use crate::{Result, Run};

/// At 0 the score would be the mean of the members, and at infinity their maximum.
const SHARPNESS: f64 = 4.;
/// The least spread of a member, in nats. Below it, a member varies only by noise.
const MIN_SPREAD: f64 = 0.5;
/// The weight of the members that suit the other [`DetectionMode`].
const MINOR_WEIGHT: f64 = 0.03;
/// The number of fine neighborhoods times the number of training rows. With many rows the likelihood resolves the
/// fine scale, so the fine distances get fewer neighborhoods and less weight.
const FINE_ANCHOR_BUDGET: usize = 10_000_000;
const MAX_FINE_ANCHORS: usize = 1024;
/// The fraction of the rows that the conditioner also sees without some factors. Its robust loss learns slowly from few.
const UNKNOWN_FRACTION: f64 = 0.25;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScoreEnsemble {
    pub encoding: Encoding,
    pub distances: DistanceModel,
    /// The likelihood, then each column of [`DistanceModel::compute_distances`].
    members: Vec<Member>,
}

/// How one member's values enter the score.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Member {
    /// The median of the held-out rows.
    center: f64,
    /// The distance between their outer deciles.
    spread: f64,
    /// The weights of all members sum to 1.
    weight: f64,
    /// What each missing value adds, so that incomplete rows compare with complete ones. It is positive for a distance,
    /// because the most likely value contributes less than a measured one.
    missing_value_penalty: f64,
}

impl Member {
    fn fit(values: &[f64], weight: f64) -> Option<Self> {
        let values = Some(sorted_sample(values)).filter(|values| !values.is_empty())?;
        let spread = (quantile(&values, 0.9) - quantile(&values, 0.1)).max(MIN_SPREAD);
        Some(Self { center: quantile(&values, 0.5), spread, weight, missing_value_penalty: 0. })
    }

    /// The likelihood of a row with missing values includes the entropy of their imputation, which usually exceeds
    /// that of measured values. The penalty removes the median excess.
    fn fit_likelihood(values: &[f64], missing_counts: &[f64], weight: f64) -> Option<Self> {
        let rows = || values.iter().zip(missing_counts).filter(|(value, _)| value.is_finite());
        let complete = sorted(rows().filter(|(_, count)| **count == 0.).map(|(value, _)| *value));
        let mut penalty = 0.;
        if !complete.is_empty() {
            let median = quantile(&complete, 0.5);
            let excesses = sorted(
                rows().filter(|(_, count)| **count > 0.).map(|(value, count)| (value - median) / count),
            );
            penalty = if excesses.is_empty() { 0. } else { -quantile(&excesses, 0.5).max(0.) };
        }
        let member =
            Self::fit(&Vec::from_iter(rows().map(|(value, count)| value + count * penalty)), weight)?;
        Some(Self { missing_value_penalty: penalty, ..member })
    }
}

fn count_missing_values(features: &Mat<f64>) -> Vec<f64> {
    let mut counts = vec![0.; features.nrows()];
    for j in 0..features.ncols() {
        counts
            .iter_mut()
            .zip(features.col_as_slice(j))
            .for_each(|(count, value)| *count += f64::from(value.is_nan()));
    }
    counts
}

impl ScoreEnsemble {
    /// Takes row indices in random order. There is no ensemble for images, if the training rows are all equal, or if
    /// no held-out row has a weight.
    pub fn fit(
        data: &Prepared,
        likelihood: &Likelihood,
        [training, held_out]: [&[usize]; 2],
        mode: DetectionMode,
        run: &Run,
    ) -> Result<Option<Self>> {
        let Prepared { columns, rows, .. } = data;
        if columns.image().is_some() {
            return Ok(None);
        }
        let (rng, training, held_out) =
            (&mut run.rng(random::SCORE_ENSEMBLE), rows.counting(training), rows.counting(held_out));
        let fine_anchor_count = (FINE_ANCHOR_BUDGET / training.len().max(1)).clamp(128, MAX_FINE_ANCHORS);
        let drawn = rows.drawn(&training, rng)?;
        let features = take_rows(&rows.features, &drawn[..drawn.len().min(MAX_TRAINING_ROWS)]);
        let encoding = Encoding::fit(&features, &columns.levels(), columns.known.flags > 0, rng);
        if encoding.width() == 0 || held_out.is_empty() {
            return Ok(None);
        }

        // A row that was drawn twice must not count as two neighbors.
        let (mut counts, mut distinct) = (BTreeMap::<_, usize>::new(), Vec::new());
        for &row in &drawn {
            *counts.entry(row).or_insert_with(|| {
                distinct.push(row);
                0
            }) += 1;
            if distinct.len() == MAX_TRAINING_ROWS {
                break;
            }
        }
        let (training, codes) = columns.known.append_unknowns(&rows.known, &distinct, UNKNOWN_FRACTION, rng);
        let training = TrainingPoints {
            points: &encoding.points(&take_rows(&rows.features, &training)),
            context: &columns.known.context(&codes)?.narrow(1, 0, columns.known.factor_width())?,
            distinct_count: distinct.len(),
            counts: &Vec::from_iter(training.iter().map(|row| counts[row])),
        };
        let distances = DistanceModel::fit(
            &training,
            fine_anchor_count,
            mode,
            &run.stage(random::DISTANCE_MODEL, "distances"),
        )?;

        let mut held_out = rows.drawn(&held_out, rng)?;
        held_out.truncate(MAX_TRAINING_ROWS);
        let (likelihoods, context) = Scorer { likelihood, ensemble: None }.evaluate_rows(
            data,
            &held_out,
            &take_rows(&rows.known, &held_out),
        )?;
        let values =
            distances.compute_distances(&encoding.points(&take_rows(&rows.features, &held_out)), &context)?;
        let distance_weight = (fine_anchor_count as f64 / MAX_FINE_ANCHORS as f64).powi(3);
        let [likelihood_weight, coarse, fine] = match mode {
            DetectionMode::Outlier => [MINOR_WEIGHT, 1., MINOR_WEIGHT * distance_weight],
            DetectionMode::Novelty => [1., MINOR_WEIGHT * distance_weight, distance_weight],
        };
        let total_weight = likelihood_weight + 2. * (coarse + fine);
        let distance_members = [coarse, fine, coarse, fine].into_iter().enumerate().map(|(index, weight)| {
            let member = Member::fit(values.col_as_slice(index), weight / total_weight)?;
            Some(Member { missing_value_penalty: member.center / encoding.width() as f64, ..member })
        });
        let likelihood_member = Member::fit_likelihood(
            likelihoods.col_as_slice(SCORE),
            &count_missing_values(&take_rows(&rows.features, &held_out)),
            likelihood_weight / total_weight,
        );
        let members = std::iter::once(likelihood_member).chain(distance_members).collect::<Option<_>>();
        Ok(members.map(|members| Self { encoding, distances, members }))
    }

    /// Gives the ensembles of several folds their median spreads, which a small fold cannot estimate by itself.
    pub fn share_spreads<'a>(ensembles: impl Iterator<Item = &'a mut Self>) {
        let mut ensembles = Vec::from_iter(ensembles);
        for index in 0..ensembles.first().map_or(0, |ensemble| ensemble.members.len()) {
            let spread =
                quantile(&sorted(ensembles.iter().map(|ensemble| ensemble.members[index].spread)), 0.5);
            ensembles.iter_mut().for_each(|ensemble| ensemble.members[index].spread = spread);
        }
    }

    /// See [`DistanceModel::compute_corrections`]. It uses the scale that has the greater weight.
    pub fn compute_corrections(
        &self,
        features: &Mat<f64>,
        context: &Tensor,
    ) -> Result<[Vec<Vec<Correction>>; 2]> {
        let is_fine_scale = matches!(&self.members[1..], [coarse, fine, ..] if fine.weight > coarse.weight);
        self.distances.compute_corrections(
            usize::from(is_fine_scale),
            &self.encoding.points(features),
            context,
        )
    }

    /// Replaces the likelihood's `scores` of the rows of `features` with the soft maximum of all members.
    pub fn combine_scores(&self, features: &Mat<f64>, context: &Tensor, scores: &mut [f64]) -> Result<()> {
        let distances = self.distances.compute_distances(&self.encoding.points(features), context)?;
        let missing_counts = count_missing_values(features);
        let mut standardized = Vec::with_capacity(self.members.len());
        for (row, score) in scores.iter_mut().enumerate() {
            let values = std::iter::once(*score).chain(distances.row(row).iter().copied());
            standardized.clear();
            standardized.extend(self.members.iter().zip(values).map(|(member, value)| {
                (value + missing_counts[row] * member.missing_value_penalty - member.center) / member.spread
            }));
            let maximum = standardized.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let terms = self.members.iter().zip(&standardized);
            let sum: f64 =
                terms.map(|(member, value)| member.weight * (SHARPNESS * (value - maximum)).exp()).sum();
            *score = maximum + sum.ln() / SHARPNESS;
        }
        Ok(())
    }
}
