//! Fitting a [`DistanceModel`] so that outliers in the training rows do not affect it.

use std::iter::{repeat, repeat_n};

use candle_core::Tensor;
use faer::{Mat, MatRef, Side};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::search::{Neighborhood, Points};
use super::{Components, DistanceModel, Metric, Transform, apply_conditioner};
use crate::array::Array;
use crate::error::fail;
use crate::flow::{Flow, FlowShape, LayerShape};
use crate::matrix::{beside_context, column_means, from_tensor, map_columns, take_rows, take_tensor_rows};
use crate::nn::{Examples, Schedule};
use crate::run::random;
use crate::stats::{quantile, sorted};
use crate::{Result, Run};

/// The fraction of the rows in a coarse neighborhood. A smaller cluster cannot fill one, so it stays distant.
const COARSE_FRACTION: f64 = 0.125;
/// The fraction of the rows, closest at the coarse scale, that define the whitened metric.
const INLIER_FRACTION: f64 = 0.75;
/// The fraction of the mean variance that is added to each column before whitening.
const RIDGE: f64 = 0.02;
/// The least variance that is resolved, in a column that the factors determine and in a table of equal rows.
const MIN_VARIANCE: f64 = 0.01;
/// The fewest rows in a neighborhood, so that the model stores no single row.
const MIN_NEIGHBORS: usize = 4;

// These bound the cost of fitting and scoring.
const COARSE_ANCHORS: usize = 64;
const TRIMMING_ITERATIONS: usize = 2;
pub(crate) const MAX_TRAINING_ROWS: usize = 8192;

/// What the training rows are assumed to be.
#[derive(Clone, Copy)]
pub(crate) enum DetectionMode {
    /// They contain the outliers to be found, which the fine scale and the likelihood partly learn.
    Outlier,
    /// They are a reference sample, and new rows are compared with it.
    Novelty,
}

/// Standardized training rows in random order.
pub(crate) struct TrainingPoints<'a> {
    pub points: &'a Mat<f64>,
    /// The known factors of each row.
    pub context: &'a Tensor,
    /// How many leading rows are distinct. The others repeat them with unknown factors, for the conditioner alone.
    pub distinct_count: usize,
    /// How many times each row was drawn by weight.
    pub counts: &'a [usize],
}

impl DistanceModel {
    /// Fits a coarse and a fine scale, with `fine_anchor_count` neighborhoods, in two metrics.
    pub fn fit(
        training: &TrainingPoints,
        fine_anchor_count: usize,
        mode: DetectionMode,
        run: &Run,
    ) -> Result<Self> {
        let noise_variances = Vec::from_iter(
            (0..training.points.ncols()).map(|j| compute_noise_variance(training.points.col_as_slice(j))),
        );
        let has_factors = training.context.dim(1)? > 0;
        let conditioner =
            has_factors.then(|| fit_conditioner(training, &noise_variances, run)).transpose()?;
        let points =
            from_tensor(&apply_conditioner(conditioner.as_ref(), training.points, training.context)?)?;
        let points = points.subrows(0, training.distinct_count).to_owned();
        // Coarse neighborhoods hold a fraction of the weight, and fine ones a number of distinct rows.
        let mut drawn_rows = repeat_rows_by_count(0..points.nrows(), training.counts);
        drawn_rows.shuffle(&mut run.rng(random::CLUSTERS));
        drawn_rows.truncate(MAX_TRAINING_ROWS);
        let drawn = take_rows(&points, &drawn_rows);

        let (whitening, inliers) = fit_whitening(&drawn, &noise_variances)?;
        let inlier_rows = Vec::from_iter(inliers.into_iter().map(|index| drawn_rows[index]));

        let fit_scales = |points: &Mat<f64>, coarse_rows: &[usize]| {
            let weights = training.counts.iter().map(|&count| count as f32);
            let size = (points.nrows() / (2 * fine_anchor_count)).max(MIN_NEIGHBORS);
            let mut fine = Points::new(points.as_ref(), weights).find_neighborhoods(fine_anchor_count, size);
            // The variance of so few rows is mostly noise.
            fine.iter_mut().for_each(|neighborhood| neighborhood.variance = 0.);
            let coarse = find_coarse_neighborhoods(take_rows(points, coarse_rows).as_ref());
            [coarse, fine].map(|neighborhoods| vec![Components::from_neighborhoods(&neighborhoods)]).into()
        };
        let factors = Vec::from_iter((0..drawn.ncols()).map(|j| compute_range_factor(drawn.col_as_slice(j))));
        let scaled = map_columns(points.as_ref(), &factors, |factor, value| factor * value);
        let whitened_coarse_rows = match mode {
            DetectionMode::Outlier => &inlier_rows,
            DetectionMode::Novelty => &drawn_rows,
        };
        let metrics = vec![
            Metric {
                scales: fit_scales(&(&points * whitening.transpose()), whitened_coarse_rows),
                transform: Transform::Whitening(Array::singles(whitening.as_ref())),
            },
            Metric {
                scales: fit_scales(&scaled, &drawn_rows),
                transform: Transform::Scaling(factors.into()),
            },
        ];
        Ok(Self { conditioner, means: column_means(take_rows(&points, &inlier_rows).as_ref()), metrics })
    }
}

/// Returns the matrix that whitens the covariance within the coarse neighborhoods of the inliers among `points`, and the
/// indices of those inliers. The distances between clusters do not enter it, so they are not shrunk.
fn fit_whitening(points: &Mat<f64>, noise_variances: &[f64]) -> Result<(Mat<f64>, Vec<usize>)> {
    let width = points.ncols();
    // `factor` is the inverse of `whitening`, which is the identity at first.
    let (mut whitening, mut factor, mut inliers) = (Mat::new(), None::<Mat<f64>>, Vec::new());
    for _ in 0..TRIMMING_ITERATIONS {
        let whitened = if factor.is_some() { points * whitening.transpose() } else { points.clone() };
        let closest = Points::new(whitened.as_ref(), repeat(1.))
            .find_closest(&find_coarse_neighborhoods(whitened.as_ref()));
        let threshold = quantile(&sorted(closest.iter().map(|&(_, distance)| distance)), INLIER_FRACTION);
        inliers = (0..points.nrows()).filter(|&row| closest[row].1 <= threshold).collect();

        let whitened = take_rows(&whitened, &inliers);
        let mut neighborhoods = find_coarse_neighborhoods(whitened.as_ref());
        neighborhoods.iter_mut().for_each(|neighborhood| neighborhood.variance = 0.);
        let closest = Points::new(whitened.as_ref(), repeat(1.)).find_closest(&neighborhoods);
        let centers = Mat::from_fn(neighborhoods.len(), width, |k, j| f64::from(neighborhoods[k].center[j]));
        let centers = factor.map_or(centers.clone(), |factor| &centers * factor.transpose());
        let residuals =
            Mat::from_fn(inliers.len(), width, |i, j| points[(inliers[i], j)] - centers[(closest[i].0, j)]);

        let lower = factorize_covariance(&residuals, noise_variances)?;
        whitening = Mat::identity(width, width);
        lower.solve_lower_triangular_in_place(&mut whitening);
        factor = Some(lower);
    }
    Ok((whitening, inliers))
}

fn find_coarse_neighborhoods(points: MatRef<f64>) -> Vec<Neighborhood> {
    let size = ((COARSE_FRACTION * points.nrows() as f64) as usize).max(MIN_NEIGHBORS);
    Points::new(points, repeat(1.)).find_neighborhoods(COARSE_ANCHORS, size)
}

fn repeat_rows_by_count(rows: impl Iterator<Item = usize>, counts: &[usize]) -> Vec<usize> {
    rows.flat_map(|row| repeat_n(row, counts[row])).collect()
}

/// Returns the factor that shrinks the central 99.8% of the standardized `values` to the ±3 of a Gaussian. The whitened
/// metric stresses columns with heavy tails, so the other metric must not.
fn compute_range_factor(values: &[f64]) -> f64 {
    let sorted_values = sorted(values.iter().copied());
    (6. / (quantile(&sorted_values, 0.999) - quantile(&sorted_values, 0.001))).min(1.)
}

/// Returns the variance by which a column is blurred. A robust scale collapses onto a value that most rows share, such
/// as the zero of a flag, so the variance grows with the probability that two rows have the same value.
fn compute_noise_variance(values: &[f64]) -> f64 {
    let sorted_values = sorted(values.iter().copied());
    let runs = sorted_values.chunk_by(|a, b| a == b);
    runs.map(|run| (run.len() as f64 / values.len() as f64).powi(2)).sum::<f64>().powi(4)
}

/// Returns the Cholesky factor of the regularized covariance of `residuals`.
fn factorize_covariance(residuals: &Mat<f64>, noise_variances: &[f64]) -> Result<Mat<f64>> {
    let (row_count, width) = (residuals.nrows() as f64, residuals.ncols());
    let mut covariance = residuals.transpose() * residuals / row_count;
    let mean_variance = covariance.diagonal().column_vector().sum() / width as f64;
    // Few rows underestimate the small eigenvalues.
    let shrinkage = mean_variance.max(MIN_VARIANCE) * (RIDGE + width as f64 / row_count);
    noise_variances.iter().enumerate().for_each(|(j, variance)| covariance[(j, j)] += variance + shrinkage);
    let Ok(factor) = covariance.llt(Side::Lower) else {
        fail!(Numerical, "the covariance of the features cannot be computed");
    };
    Ok(factor.L().to_owned())
}

/// Fits each column's location and scale as functions of the known factors. The noise keeps the conditioner from
/// magnifying a column that the factors determine.
fn fit_conditioner(training: &TrainingPoints, noise_variances: &[f64], run: &Run) -> Result<Flow> {
    let (TrainingPoints { points, context, counts, .. }, rng) = (training, &mut run.rng(random::CONDITIONER));
    let noisy = Mat::from_fn(points.nrows(), points.ncols(), |i, j| {
        points[(i, j)] + (MIN_VARIANCE + noise_variances[j]).sqrt() * rng.random_range(-1.0..1.)
    });
    let rows = beside_context(&noisy, context)?;
    let mut draw_rows = |is_validation: bool| {
        let indices = (0..points.nrows()).filter(|row| row.is_multiple_of(8) == is_validation);
        let mut drawn = repeat_rows_by_count(indices, counts);
        drawn.shuffle(rng);
        take_tensor_rows(&rows, &drawn)
    };
    let examples = Examples { validation: draw_rows(true)?, training: draw_rows(false)? };
    let layers = vec![LayerShape::gaussian(&[32, 32])];
    let mut flow = Flow::new(FlowShape { features: points.ncols(), context: context.dim(1)?, layers }, rng)?;
    let schedule = Schedule { steps: 400, batch: 256, learning_rate: 1e-2, weight_decay: 0.1 };
    flow.fit_robust(&examples, schedule, run)?;
    Ok(flow)
}
