//! The usual anomaly scores, to judge ours by. Each takes standardised reference rows and rows to score.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use rand::RngExt;
use rand::seq::{IndexedRandom, index};
use rayon::prelude::*;

use super::{mean, range};
use crate::Rng;
use crate::matrix::{centred, column_means};

const NEIGHBOURS: usize = 5;
/// The size of an isolation forest, as in Liu et al. (2008) and scikit-learn.
const TREES: usize = 100;
const TREE_ROWS: usize = 256;
/// The rows that one task takes.
const CHUNK: usize = 128;

/// The Mahalanobis distance from the mean. A slight ridge handles columns that depend on each other.
pub(crate) fn mahalanobis(reference: &Mat<f64>, x: &Mat<f64>) -> Vec<f64> {
    let means = column_means(reference.as_ref());
    let [reference, x] = [reference, x].map(|rows| centred(rows.as_ref(), &means));
    let covariance = reference.transpose() * &reference / reference.nrows() as f64
        + Mat::<f64>::identity(x.ncols(), x.ncols()) * 1e-6;
    let pulls = covariance.lblt(Side::Lower).solve(x.transpose());
    x.row_iter().zip(pulls.col_iter()).map(|(row, pull)| (row * pull).max(0.).sqrt()).collect()
}

/// The mean distance to the nearest reference rows.
pub(crate) fn neighbours(reference: &Mat<f64>, x: &Mat<f64>) -> Vec<f64> {
    let lengths: Vec<_> = reference.row_iter().map(|row| row.squared_norm_l2()).collect();
    let chunk = |start: usize| {
        let rows = x.subrows(start, CHUNK.min(x.nrows() - start));
        let products = reference * rows.transpose();
        let distance = |i: usize| {
            let mut nearest = vec![f64::INFINITY; NEIGHBOURS.min(lengths.len())];
            for square in
                lengths.iter().zip(products.col_as_slice(i)).map(|(length, product)| length - 2. * product)
            {
                if let Some(last) = nearest.last_mut().filter(|last| square < **last) {
                    *last = square;
                    nearest.sort_by(f64::total_cmp);
                }
            }
            let own = rows.row(i).squared_norm_l2();
            nearest.iter().map(|square| (square + own).max(0.).sqrt()).sum::<f64>() / nearest.len() as f64
        };
        (0..rows.nrows()).map(distance).collect::<Vec<_>>()
    };
    (0..x.nrows()).into_par_iter().step_by(CHUNK).flat_map_iter(chunk).collect()
}

/// The score of an isolation forest: near 1 for a row that few random cuts set apart.
pub(crate) fn isolation(reference: &Mat<f64>, x: &Mat<f64>, rng: &mut Rng) -> Vec<f64> {
    let size = TREE_ROWS.min(reference.nrows());
    let tree = |_| {
        let rows = index::sample(rng, reference.nrows(), size).into_vec();
        Tree::grow(reference, &rows, size.next_power_of_two().ilog2(), rng)
    };
    let trees: Vec<_> = (0..TREES).map(tree).collect();
    let depth = |row| mean(&trees.iter().map(|tree| tree.depth(x.row(row))).collect::<Vec<_>>());
    (0..x.nrows()).into_par_iter().map(|row| (-depth(row) / usual_depth(size).max(1.)).exp2()).collect()
}

enum Tree {
    /// How much deeper its rows would lie on average.
    Leaf(f64),
    Cut {
        column: usize,
        at: f64,
        sides: Box<[Self; 2]>,
    },
}

impl Tree {
    fn grow(x: &Mat<f64>, rows: &[usize], levels: u32, rng: &mut Rng) -> Self {
        let varies = |&j: &usize| levels > 0 && rows.iter().any(|&row| x[(row, j)] != x[(rows[0], j)]);
        let columns: Vec<_> = (0..x.ncols()).filter(varies).collect();
        let Some(&column) = columns.choose(rng) else { return Self::Leaf(usual_depth(rows.len())) };
        let [low, high] =
            range(&rows.iter().map(|&row| x[(row, column)]).collect::<Vec<_>>()).unwrap_or_default();
        let at = low + rng.random::<f64>() * (high - low);
        let sides: (Vec<_>, Vec<_>) = rows.iter().partition(|&&row| x[(row, column)] <= at);
        Self::Cut {
            column,
            at,
            sides: Box::new([sides.0, sides.1].map(|rows| Self::grow(x, &rows, levels - 1, rng))),
        }
    }

    fn depth(&self, row: faer::RowRef<f64>) -> f64 {
        match self {
            Self::Leaf(rest) => *rest,
            Self::Cut { column, at, sides } => 1. + sides[usize::from(row[*column] > *at)].depth(row),
        }
    }
}

/// The mean depth of a leaf in a random binary tree with so many.
fn usual_depth(leaves: usize) -> f64 {
    (2..=leaves).map(|count| 2. / count as f64).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// scikit-learn's `EmpiricalCovariance`, `NearestNeighbors`, and `IsolationForest` with 5,000 trees.
    #[test]
    fn baselines_match_scikit_learn() {
        let reference = Mat::from_fn(500, 2, |i, j| (i as f64).sin() + j as f64 * ((i * i) as f64).cos());
        let x = faer::mat![[0., 0.], [0.9, -1.], [4., 4.]];
        let forest = isolation(&reference, &x, &mut crate::Run::default().rng("test"));
        for (found, expected, tolerance) in [
            (mahalanobis(&reference, &x), [0.02753, 2.95996, 5.65417], 1e-4),
            (neighbours(&reference, &x), [0.12962, 0.65361, 3.63317], 1e-5),
            (forest, [0.49202, 0.5983, 0.6035], 0.03),
        ] {
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance), "{found:?}");
        }
    }
}
