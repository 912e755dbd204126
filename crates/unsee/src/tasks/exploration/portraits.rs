//! Each candidate, beside the rows that it is worth comparing with.

use std::collections::HashMap;

use arrow::array::Array;
use faer::Mat;
use serde::Serialize;

use super::{Picture, Scene, Studio, with_rows};
use crate::columns::{labels, numbers};
use crate::matrix::{from_tensor, on_sphere, singles};
use crate::{Result, Run};

/// How many twins a candidate has, and how many neighbours.
const COMPANIONS: usize = 4;
/// A twin's p-value is at least this.
const ORDINARY: f64 = 0.3;
/// The most features that are shown, of which the drivers come first.
const FEATURES: usize = 10;

/// A candidate.
#[derive(Clone, Debug, Serialize)]
pub struct Portrait {
    /// Itself.
    pub row: Row,
    /// Its score.
    pub score: f64,
    /// The names of the cells: the known factors, its drivers, and some other features.
    pub columns: Vec<String>,
    /// How many of those are known factors.
    pub known: usize,
    /// How many are drivers.
    pub drivers: usize,
    /// Ordinary rows whose known factors are nearest to its own.
    pub twins: Vec<Row>,
    /// The rows whose residuals are nearest to its own, in direction and in the logarithm of their length.
    pub neighbours: Vec<Row>,
    /// For images, with their captions: the pixels that drive its score, an edit, and what that takes away.
    pub views: Vec<(String, Picture)>,
}

/// A row of a [`Portrait`].
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// Its index among the shown rows.
    pub place: usize,
    /// Its p-value.
    pub p_value: f64,
    /// Its values.
    pub cells: Vec<String>,
    /// Its image.
    pub picture: Option<Picture>,
}

/// The few of `places` with the least `distance`.
fn nearest(places: impl Iterator<Item = usize>, distance: impl Fn(usize) -> f32) -> Vec<usize> {
    let mut best: Vec<(f32, usize)> = Vec::new();
    for (distance, place) in places.map(|place| (distance(place), place)) {
        if best.len() < COMPANIONS || distance < best[COMPANIONS - 1].0 {
            best.insert(best.partition_point(|other| other.0 <= distance), (distance, place));
            best.truncate(COMPANIONS);
        }
    }
    best.into_iter().map(|(_, place)| place).collect()
}

/// The twins and the neighbours of each candidate.
fn companions(scene: &Scene, candidates: &[usize]) -> Result<Vec<[Vec<usize>; 2]>> {
    let context = singles(&from_tensor(&scene.eraser.columns().known.context(&scene.rows.known)?)?);
    let products =
        |x: &Mat<f32>| x * Mat::from_fn(x.ncols(), candidates.len(), |j, own| x[(candidates[own], j)]);
    let (cosines, overlaps) = (products(&singles(&on_sphere(scene.residuals.clone()))), products(&context));
    let sizes: Vec<_> = context.row_iter().map(|row| row.squared_norm_l2()).collect();
    // By plain distance, any far row in many dimensions has the same plain neighbours.
    let lengths: Vec<_> = scene.residuals.row_iter().map(|row| (row.norm_l2() + 1e-9).ln() as f32).collect();
    let each = candidates.iter().enumerate().map(|(index, &own)| {
        let others = || (0..sizes.len()).filter(move |&place| place != own);
        // Among rows with the same factors, the most similar ordinary one shows the contrast best.
        let apart =
            |place: usize| sizes[place] - 2. * overlaps[(place, index)] - 1e-3 * cosines[(place, index)];
        [
            nearest(others().filter(|&place| scene.p_values[place] >= ORDINARY), apart),
            nearest(others(), |place| (lengths[place] - lengths[own]).powi(2) - 2. * cosines[(place, index)]),
        ]
    });
    Ok(each.collect())
}

pub(super) fn all(
    scene: &Scene,
    candidates: &[usize],
    studio: Option<&Studio>,
    run: &Run,
) -> Result<Vec<Portrait>> {
    let (columns, companions) = (scene.eraser.columns(), companions(scene, candidates)?);
    let (mut pictures, mut views) = (HashMap::new(), vec![Vec::new(); candidates.len()]);
    if let Some(studio) = studio {
        let places = with_rows(companions.concat().concat(), candidates.iter().copied());
        pictures.extend(places.iter().copied().zip(studio.originals(&places, run)?));
        views = studio.views(candidates, run)?;
    }
    let names = if studio.is_some() { Vec::new() } else { columns.names() };
    let (scores, drivers) = (numbers(&scene.scores, "score")?, labels(&scene.scores, "drivers")?);
    let portraits =
        candidates.iter().zip(companions).zip(views).map(|((&own, [twins, neighbours]), views)| {
            // A name may hold the separator itself, so the names are looked for in the text.
            let text = format!(", {}, ", if drivers.is_valid(own) { drivers.value(own) } else { "" });
            let mut features: Vec<_> = (0..names.len())
                .map(|j| (text.find(&format!(", {}, ", names[j])).unwrap_or(usize::MAX), j))
                .collect();
            features.sort_unstable();
            features.truncate(FEATURES);
            let row = |place: usize| {
                let known = columns
                    .known
                    .factors
                    .iter()
                    .zip(scene.rows.known.row(place).iter())
                    .map(|(factor, &code)| factor.show(code));
                let values = features.iter().map(|&(_, j)| match scene.rows.features[(place, j)] {
                    value if value.is_nan() => "missing".into(),
                    value => columns.show(j, value).unwrap_or_default().1,
                });
                Row {
                    place,
                    p_value: scene.p_values[place],
                    cells: known.chain(values).collect(),
                    picture: pictures.get(&place).cloned(),
                }
            };
            Portrait {
                row: row(own),
                score: scores[own],
                columns: columns
                    .known()
                    .map(str::to_owned)
                    .chain(features.iter().map(|&(_, j)| names[j].clone()))
                    .collect(),
                known: columns.known.factors.len(),
                drivers: features.iter().filter(|(at, _)| *at < usize::MAX).count(),
                twins: twins.into_iter().map(row).collect(),
                neighbours: neighbours.into_iter().map(row).collect(),
                views,
            }
        });
    Ok(portraits.collect())
}
