//! A set of quadratic components, evaluated as a network.

use faer::{Col, Mat};
use serde::{Deserialize, Serialize};
use unsee_kernels::{Dense, Graph, Value, formula};

use super::search::Neighborhood;
use crate::array::Array;

/// The energy of a component at an offset `r` from its center is `precision |r|² - Σ (direction · r)² + offset`.
/// A neighborhood has precision 1 and no directions. Formats 2 and 3 store probabilistic PCA components.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Components {
    #[serde(rename = "centres")]
    centers: Array<f32>,
    precisions: Array<f32>,
    /// The first direction of each component, then the second, and so on.
    directions: Array<f32>,
    offsets: Array<f32>,
}

/// A graph whose weights are known while it is built.
pub(super) struct NetworkBuilder {
    pub graph: Graph,
    pub weights: Vec<f32>,
}

impl NetworkBuilder {
    pub fn add_dense(
        &mut self,
        weights_by_row: impl Iterator<Item = f32>,
        biases: Vec<f32>,
        x: Value,
    ) -> Value {
        let layer = Dense { offset: self.weights.len(), inputs: x.width(), outputs: biases.len() };
        self.weights.extend(weights_by_row);
        self.weights.extend(biases);
        self.graph.dense(layer, x)
    }
}

formula!(Square: 1 -> 1 = |x| [x * x]);
formula!(SubtractSquare: 2 -> 1 = |sum, x| [sum - x * x]);
formula!(Minimum: 2 -> 1 = |a, b| [a.at_most(b)]);

impl Components {
    /// There must be at least one neighborhood.
    pub(super) fn from_neighborhoods(neighborhoods: &[Neighborhood]) -> Self {
        let (count, width) = (neighborhoods.len(), neighborhoods[0].center.nrows());
        let centers = neighborhoods.iter().flat_map(|each| each.center.iter().copied()).collect();
        Self {
            centers: Array { shape: vec![count, width], values: centers },
            precisions: vec![1.; count].into(),
            directions: Array { shape: vec![0, width], values: Vec::new() },
            offsets: Vec::from_iter(neighborhoods.iter().map(|each| each.variance)).into(),
        }
    }

    /// Adds the energy of `x` in each component to the graph.
    pub(super) fn add_energies(&self, builder: &mut NetworkBuilder, x: Value) -> Value {
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>() as f32;
        let centers = || self.centers.values.chunks(x.width());
        let components = || centers().zip(&self.precisions.values);
        // A squared distance is linear in x and |x|².
        let [squares] = builder.graph.map(Square, [x]);
        let squared_norm = builder.graph.sum(&[squares]);
        let lifted = builder.graph.concat(&[x, squared_norm]);
        let slopes = components().flat_map(|(center, &a)| center.iter().map(move |c| -2. * a * c).chain([a]));
        let biases = components().zip(&self.offsets.values).map(|((c, a), offset)| a * dot(c, c) + offset);
        let mut energies = builder.add_dense(slopes, biases.collect(), lifted);
        for directions in self.directions.values.chunks(self.centers.values.len()) {
            let biases = directions.chunks(x.width()).zip(centers()).map(|(u, center)| -dot(u, center));
            let projections = builder.add_dense(directions.iter().copied(), biases.collect(), x);
            [energies] = builder.graph.map(SubtractSquare, [energies, projections]);
        }
        energies
    }

    /// Adds the minimum of those energies to the graph.
    pub(super) fn add_min_energy(&self, builder: &mut NetworkBuilder, x: Value) -> Value {
        let mut minima = self.add_energies(builder, x);
        while minima.width() > 1 {
            let halves = [minima.split(minima.width().div_ceil(2)).0, minima.split(minima.width() / 2).1];
            [minima] = builder.graph.map(Minimum, halves);
        }
        minima
    }

    /// Returns the center, the precision and the directions (as columns) of the component `index`.
    pub(super) fn get_component(&self, index: usize) -> (Col<f64>, f64, Mat<f64>) {
        let (centers, directions) = (self.centers.matrix(), self.directions.matrix());
        let (count, width) = centers.shape();
        (
            Col::from_fn(width, |j| centers[(index, j)].into()),
            self.precisions.values[index].into(),
            Mat::from_fn(width, directions.nrows() / count, |j, axis| {
                directions[(axis * count + index, j)].into()
            }),
        )
    }
}
