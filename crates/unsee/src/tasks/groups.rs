//! Grouping outliers that deviate in the same direction.

use arrow::array::{Array, RecordBatch};
use faer::{Col, Mat};
use serde::Serialize;

use super::Density;
use crate::Result;
use crate::columns::{Columns, labels};
use crate::matrix::take_rows;
use crate::stats::{quantile, sorted};

/// The fewest outliers in a group.
const MIN_GROUP_ROWS: usize = 5;
/// The least cosine between the direction of a member and the mean direction of its group.
const MIN_COSINE: f64 = 0.8;
/// A column drives a group if it deviates by at least this fraction of the first driver's deviation.
const MIN_DRIVER_FRACTION: f64 = 0.5;
const MAX_DRIVERS: usize = 3;

// These bound the cost of the search.
const MAX_GROUPS: usize = 20;
const MAX_SEEDS: usize = 512;
const MEAN_SHIFT_ITERATIONS: usize = 4;

/// A cluster of similar outliers.
#[derive(Clone, Debug, Serialize)]
pub struct OutlierGroup {
    /// Its value in the `group` column of the scores, from 1.
    pub group: usize,
    /// How many outliers it has.
    pub row_count: usize,
    /// The features in which its members deviate most, the strongest first.
    pub drivers: Vec<String>,
    /// How they deviate, such as "high in j2_mass".
    pub description: String,
    /// The row index of each member, from 0, ascending.
    pub members: Vec<usize>,
    /// The id of each member as text, if the table has ids.
    pub member_ids: Option<Vec<Option<String>>>,
}

/// Returns the groups among the outliers in `table`, the largest first. `row_indices` are their indices in the input.
pub(super) fn find_groups(
    density: &Density,
    table: &RecordBatch,
    row_indices: &[usize],
) -> Result<Vec<OutlierGroup>> {
    let (Some(ensemble), columns) = (&density.ensemble, density.columns()) else { return Ok(Vec::new()) };
    let rows = columns.read(table)?;
    let points = ensemble.encoding.points(&rows.features);
    let deviations = ensemble.distances.compute_deviations(&points, &columns.known.context(&rows.known)?)?;
    let ids = columns.id().and_then(|id| labels(table, id).ok());
    let coordinates = ensemble.encoding.list_coordinates();
    let groups = cluster_directions(&deviations).into_iter().zip(1..).map(|(members, group)| {
        let (drivers, description) = describe_group(columns, &coordinates, &take_rows(&deviations, &members));
        let member_ids = ids.as_ref().map(|ids| {
            members.iter().map(|&member| ids.is_valid(member).then(|| ids.value(member).to_owned())).collect()
        });
        let members = Vec::from_iter(members.into_iter().map(|member| row_indices[member]));
        OutlierGroup { group, row_count: members.len(), drivers, description, members, member_ids }
    });
    Ok(groups.collect())
}

/// Returns the row indices of each cluster of `deviations`, the largest cluster first. It repeatedly takes the densest
/// direction, refines it by mean shift, and removes its members.
fn cluster_directions(deviations: &Mat<f64>) -> Vec<Vec<usize>> {
    // Signed squares keep the noise of many ordinary columns from hiding the few that deviate.
    let mut directions = Mat::from_fn(deviations.nrows(), deviations.ncols(), |i, j| {
        deviations[(i, j)] * deviations[(i, j)].abs()
    });
    for mut direction in directions.row_iter_mut() {
        direction /= direction.norm_l2().max(f64::MIN_POSITIVE);
    }
    let (mut remaining, mut clusters) = (Vec::from_iter(0..directions.nrows()), Vec::new());
    while remaining.len() >= MIN_GROUP_ROWS && clusters.len() < MAX_GROUPS {
        let candidates = take_rows(&directions, &remaining);
        let seed_rows = (0..remaining.len()).step_by(remaining.len().div_ceil(MAX_SEEDS));
        let seeds = take_rows(&candidates, &Vec::from_iter(seed_rows));
        let cosines = &seeds * seeds.transpose();
        let compute_density =
            |seed: usize| cosines.col(seed).iter().map(|c| (c - MIN_COSINE).max(0.)).sum::<f64>();
        let densest = (0..seeds.nrows()).max_by(|&a, &b| compute_density(a).total_cmp(&compute_density(b)));
        let (mut center, mut members) = (seeds.row(densest.unwrap_or(0)).transpose().to_owned(), Vec::new());
        for _ in 0..MEAN_SHIFT_ITERATIONS {
            let cosines = &candidates * &center / center.norm_l2().max(f64::MIN_POSITIVE);
            members = (0..remaining.len()).filter(|&index| cosines[index] >= MIN_COSINE).collect();
            center = Col::from_fn(candidates.ncols(), |j| {
                members.iter().map(|&index| candidates[(index, j)]).sum()
            });
        }
        if members.len() < MIN_GROUP_ROWS {
            break;
        }
        let members = Vec::from_iter(members.into_iter().map(|index| remaining[index]));
        remaining.retain(|row| members.binary_search(row).is_err());
        clusters.push(members);
    }
    clusters.sort_by_key(|members| std::cmp::Reverse(members.len()));
    clusters
}

/// Returns the drivers of a group and their description, from the `deviations` of its members.
fn describe_group(
    columns: &Columns,
    coordinates: &[(usize, Option<usize>)],
    deviations: &Mat<f64>,
) -> (Vec<String>, String) {
    let medians = deviations.col_iter().map(|column| quantile(&sorted(column.iter().copied()), 0.5));
    // Of a category's indicators, only the one that is set describes the group.
    let mut medians =
        Vec::from_iter(medians.zip(coordinates).filter(|(median, (_, code))| code.is_none() || *median > 0.));
    medians.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let threshold = MIN_DRIVER_FRACTION * medians.first().map_or(0., |(median, _)| median.abs());
    let drivers = medians.into_iter().take(MAX_DRIVERS).filter(|(median, _)| median.abs() >= threshold);
    let (names, phrases): (Vec<_>, Vec<_>) = drivers
        .filter_map(|(median, &(column, code))| {
            let (name, category) = columns.show(column, code.unwrap_or(0) as f64)?;
            let phrase = match code {
                Some(_) => format!("with {name} = {category}"),
                None => format!("{} in {name}", if median > 0. { "high" } else { "low" }),
            };
            Some((name, phrase))
        })
        .unzip();
    let description = match &phrases[..] {
        [leading @ .., last] if !leading.is_empty() => format!("{} and {last}", leading.join(", ")),
        _ => phrases.concat(),
    };
    (names, description)
}
