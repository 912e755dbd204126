//! The means and variances of nearest-neighbor sets.

use faer::{Col, Mat, MatRef};
use rayon::prelude::*;

/// How many anchors one task takes.
const CHUNK_ANCHORS: usize = 32;

/// A sample of points, each with a weight.
pub(super) struct Points {
    /// One point in each column.
    coordinates: Mat<f32>,
    squared_norms: Vec<f32>,
    weights: Vec<f32>,
}

/// The weighted mean of some points, and their mean squared distance from it.
pub(super) struct Neighborhood {
    pub center: Col<f32>,
    pub variance: f32,
}

impl Points {
    /// `rows` has one point in each row, in random order.
    pub fn new(rows: MatRef<f64>, weights: impl IntoIterator<Item = f32>) -> Self {
        let coordinates = Mat::from_fn(rows.ncols(), rows.nrows(), |j, i| rows[(i, j)] as f32);
        let squared_norms = coordinates.col_iter().map(|point| point.squared_norm_l2()).collect();
        Self { coordinates, squared_norms, weights: weights.into_iter().take(rows.nrows()).collect() }
    }

    /// Returns the neighborhood of the `size` nearest points around each of the first `anchor_count` points.
    pub fn find_neighborhoods(&self, anchor_count: usize, size: usize) -> Vec<Neighborhood> {
        let point_count = self.coordinates.ncols();
        let (anchor_count, size) = (anchor_count.min(point_count), size.clamp(1, point_count));
        let search_chunk = |start: usize| {
            let anchors = self.coordinates.subcols(start, CHUNK_ANCHORS.min(anchor_count - start));
            let products = self.coordinates.transpose() * anchors;
            let mut distances = Vec::with_capacity(point_count);
            Vec::from_iter((0..anchors.ncols()).map(|anchor| {
                let terms = self.squared_norms.iter().zip(products.col_as_slice(anchor));
                distances.clear();
                distances.extend(terms.map(|(norm, product)| norm - 2. * product).zip(0u32..));
                distances.select_nth_unstable_by(size - 1, |a, b| a.0.total_cmp(&b.0));
                self.summarize(distances[..size].iter().map(|&(_, index)| index as usize))
            }))
        };
        (0..anchor_count).into_par_iter().step_by(CHUNK_ANCHORS).flat_map_iter(search_chunk).collect()
    }

    fn summarize(&self, indices: impl Iterator<Item = usize> + Clone) -> Neighborhood {
        let total_weight: f32 = indices.clone().map(|index| self.weights[index]).sum();
        let (mut center, mut second_moment) = (vec![0.; self.coordinates.nrows()], 0.);
        for index in indices {
            let weight = self.weights[index] / total_weight;
            center
                .iter_mut()
                .zip(self.coordinates.col_as_slice(index))
                .for_each(|(sum, x)| *sum += weight * x);
            second_moment += weight * self.squared_norms[index];
        }
        let center = Col::from_iter(center);
        Neighborhood { variance: (second_moment - center.squared_norm_l2()).max(0.), center }
    }

    /// Returns, for each point, the index of the closest of the `neighborhoods`, and the point's mean squared distance
    /// from the points in it.
    pub fn find_closest(&self, neighborhoods: &[Neighborhood]) -> Vec<(usize, f64)> {
        let centers =
            Mat::from_fn(neighborhoods.len(), self.coordinates.nrows(), |k, j| neighborhoods[k].center[j]);
        let offsets =
            Vec::from_iter(neighborhoods.iter().map(|each| each.center.squared_norm_l2() + each.variance));
        let products = centers * &self.coordinates;
        let closest = self.squared_norms.iter().enumerate().map(|(index, norm)| {
            let terms = offsets.iter().zip(products.col_as_slice(index));
            let distances = terms.map(|(offset, product)| f64::from(norm + offset - 2. * product));
            distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
        });
        closest.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With every point as an anchor and the whole sample as the neighborhood, the result is the mean squared distance.
    #[test]
    fn distances_match_their_definition() {
        let rows = Mat::from_fn(50, 3, |i, j| ((i * i + 7 * j) as f64).sin());
        let points = Points::new(rows.as_ref(), std::iter::repeat(1.));
        for size in [5, 50] {
            let distances = points.find_closest(&points.find_neighborhoods(50, size));
            for (row, (_, distance)) in rows.row_iter().zip(distances) {
                let squares =
                    crate::stats::sorted(rows.row_iter().map(|other| (row - other).squared_norm_l2()));
                assert!((distance - crate::stats::mean(&squares[..size])).abs() < 1e-5);
            }
        }
    }
}
