//! The axes of the maps. They are linear: a good residual has no clusters, and a nonlinear map would invent some.

use faer::{Mat, MatRef};
use rayon::prelude::*;
use serde::Serialize;

use super::{Picture, Scene, Studio};
use crate::coordinates::standardised;
use crate::matrix::{from_columns, from_tensor, singles, take_rows};
use crate::run::{normal, random};
use crate::{Result, Run};

const DIRECTIONS: usize = 6;
/// The rows that they are found in, the spare directions that hasten that, and the rounds.
const ROWS: usize = 8000;
const SPARE: usize = 6;
const ROUNDS: usize = 6;
/// The places along a direction that its strip shows, in deviations.
const STRIP: [f64; 5] = [-3., -1.5, 0., 1.5, 3.];

/// One coordinate of each row.
#[derive(Clone, Debug, Serialize)]
pub struct Axis {
    /// In hundredths of a deviation.
    pub values: Vec<i16>,
}

/// A direction of the residual.
#[derive(Clone, Debug)]
pub struct Direction {
    /// The share of the standardised features' variance that goes with it.
    pub variance: f64,
    /// Each feature, and how many deviations it moves for one along the direction.
    pub profile: Vec<(String, f64)>,
    /// For images, an ordinary one that is moved from -3 to 3 deviations along it.
    pub strip: Vec<Picture>,
}

/// The unit vectors of `a`'s space that covary most with `b`, by subspace iteration, and those covariances.
fn leading(a: MatRef<f32>, b: MatRef<f32>, run: &Run) -> Result<[Mat<f32>; 2]> {
    let [a, b] = [a, b].map(|own| {
        Mat::from_fn(own.nrows().min(ROWS), own.ncols(), |i, j| {
            own[(i * own.nrows() / own.nrows().min(ROWS), j)]
        })
    });
    let count = a.ncols().min(b.ncols()).min(DIRECTIONS + SPARE);
    let mut basis = singles(&from_tensor(&normal(&mut run.rng(random::DIRECTIONS), a.ncols(), count)?)?);
    let covariances = |basis: &Mat<f32>| b.transpose() * (&a * basis) * faer::Scale(1. / a.nrows() as f32);
    for _ in 0..ROUNDS {
        basis = (a.transpose() * (&b * covariances(&basis))).qr().compute_thin_Q();
    }
    let turn = covariances(&basis).thin_svd().map_or(Mat::identity(count, count), |svd| svd.V().to_owned());
    let mut basis = basis * turn.subcols(0, count.min(DIRECTIONS));
    // Each points the way in which its largest covariance is positive.
    for (own, mut unit) in covariances(&basis).col_iter().zip(basis.col_iter_mut()) {
        if own.min().is_some_and(|least| -least == own.norm_max()) {
            unit *= faer::Scale(-1.);
        }
    }
    let covariances = covariances(&basis);
    Ok([basis, covariances])
}

fn axes(x: &Mat<f32>, basis: &Mat<f32>) -> Vec<Axis> {
    let axis = |values: faer::ColRef<f32>| {
        let deviation = values.norm_l2() / (values.nrows() as f32).sqrt();
        Axis { values: values.iter().map(|value| (100. * value / deviation).round() as i16).collect() }
    };
    (x * basis).col_iter().map(axis).collect()
}

/// The axes before and after removal, and what the latter mean.
pub(super) fn find(
    scene: &Scene,
    studio: Option<&Studio>,
    run: &Run,
) -> Result<([Vec<Axis>; 2], Vec<Direction>)> {
    let (features, count) = (&scene.rows.features, scene.numbers.len());
    let standard: Vec<_> =
        (0..features.ncols()).into_par_iter().map(|j| standardised(features.col_as_slice(j))).collect();
    let (x, residuals) = (singles(&from_columns(count, &standard)), singles(&scene.residuals));
    let (principal, left) =
        rayon::join(|| leading(x.as_ref(), x.as_ref(), run), || leading(residuals.as_ref(), x.as_ref(), run));
    let ([principal, _], [basis, covariances]) = (principal?, left?);
    let names = if studio.is_some() { Vec::new() } else { scene.eraser.columns().names() };
    let ordinary = (0..count)
        .min_by(|&a, &b| (scene.p_values[a] - 0.7).abs().total_cmp(&(scene.p_values[b] - 0.7).abs()));
    let directions = basis.col_iter().zip(covariances.col_iter()).map(|(unit, profile)| {
        // A residual is only as white as its eraser is good.
        let deviation = ((&residuals * unit).norm_l2() / (count as f32).sqrt()).max(f32::EPSILON);
        let profile = profile * faer::Scale(deviation.recip());
        let strip = studio.zip(ordinary).map(|(studio, row)| {
            let along: f64 = scene
                .residuals
                .row(row)
                .iter()
                .zip(unit.iter())
                .map(|(own, &unit)| own * f64::from(unit))
                .sum();
            let moved = Mat::from_fn(STRIP.len(), unit.nrows(), |i, j| {
                scene.residuals[(row, j)] + (STRIP[i] * f64::from(deviation) - along) * f64::from(unit[j])
            });
            studio.decoded(
                &scene.eraser.features_of(&moved, &take_rows(&scene.rows.known, &[row; STRIP.len()]))?,
            )
        });
        Ok(Direction {
            variance: (f64::from(profile.squared_norm_l2() / x.squared_norm_l2()) * count as f64).min(1.),
            profile: names.iter().cloned().zip(profile.iter().map(|&change| change.into())).collect(),
            strip: strip.transpose()?.unwrap_or_default(),
        })
    });
    Ok(([axes(&x, &principal), axes(&residuals, &basis)], directions.collect::<Result<_>>()?))
}
