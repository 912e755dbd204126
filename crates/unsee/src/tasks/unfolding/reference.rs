//! What an unfolder keeps of its simulation, in order to unfold spectra.

use serde::{Deserialize, Serialize};

use crate::array::Array;
use crate::matrix::take_rows;
use crate::tasks::intake::Prepared;

/// It keeps no more events than come to this many numbers.
const MOST_NUMBERS: usize = 8 << 20;

/// Simulated events. A miss has NaN for what is observed, and a fake for its truth.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reference {
    pub truth: Array<f64>,
    /// The codes of what is given for unfolding.
    pub observed: Array<f64>,
    pub weights: Array<f64>,
}

impl Reference {
    /// Takes rows in random order.
    pub fn new(data: &Prepared, rows: &[usize]) -> Self {
        let rows = &rows
            [..rows.len().min(MOST_NUMBERS / (data.rows.features.ncols() + data.rows.known.ncols() + 1))];
        Self {
            truth: Array::from_matrix(take_rows(&data.rows.features, rows).as_ref()),
            observed: Array::from_matrix(data.codes_without_gaps(rows).as_ref()),
            weights: Vec::from_iter(rows.iter().map(|&row| data.rows.weight(row))).into(),
        }
    }
}
