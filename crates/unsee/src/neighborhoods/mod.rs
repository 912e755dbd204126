//! Distances from the training rows at several scales.
//!
//! A row's coarse distance is its mean squared distance from the rows of the closest stored neighborhood, which needs
//! only the mean and the variance of each. A cluster that is smaller than a neighborhood cannot make its own rows
//! close. The fine distance is the squared distance from the closest mean of a few neighboring rows.

mod components;
mod fit;
mod search;

use candle_core::{Device, Tensor};
use faer::{Col, Mat};
use serde::{Deserialize, Serialize};
use unsee_kernels::{Graph, Value, formula};

pub(crate) use self::components::Components;
use self::components::NetworkBuilder;
pub(crate) use self::fit::{DetectionMode, MAX_TRAINING_ROWS, TrainingPoints};
use crate::Result;
use crate::array::Array;
use crate::coordinates::Correction;
use crate::flow::Flow;
use crate::matrix::{beside_context, from_tensor, to_tensor};

/// It takes standardized points, and their contexts.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DistanceModel {
    /// Removes the shift and scale that the known factors give each column. The neighborhoods never see the factors:
    /// their edges would make steps along them, which no calibration could flatten.
    pub conditioner: Option<Flow>,
    /// The mean of the conditioned points.
    pub means: Vec<f64>,
    /// The first one is whitened.
    pub metrics: Vec<Metric>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Metric {
    pub transform: Transform,
    /// Coarse, then fine. The distance at one scale is half the mean of its sets' minimum energies.
    pub scales: Vec<Vec<Components>>,
}

/// The linear map of the conditioned points after which distances are Euclidean.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Transform {
    /// A square matrix.
    Whitening(Array<f32>),
    /// A factor for each column.
    Scaling(Array<f64>),
}

formula!(Multiply: 2 -> 1 = |a, b| [a * b]);

impl Transform {
    fn add_to_graph(&self, builder: &mut NetworkBuilder, point: Value) -> Value {
        match self {
            Self::Whitening(matrix) => {
                builder.add_dense(matrix.values.iter().copied(), vec![0.; point.width()], point)
            }
            Self::Scaling(factors) => {
                let factors = builder.graph.constant(&factors.values);
                builder.graph.map(Multiply, [point, factors])[0]
            }
        }
    }

    fn to_matrix(&self) -> Mat<f64> {
        match self {
            Self::Whitening(matrix) => matrix.doubles(),
            Self::Scaling(Array { values, .. }) => {
                Mat::from_fn(values.len(), values.len(), |i, j| f64::from(i == j) * values[j])
            }
        }
    }
}

impl DistanceModel {
    /// Returns the distances of `points`, with one column for each scale of each metric.
    pub fn compute_distances(&self, points: &Mat<f64>, context: &Tensor) -> Result<Mat<f64>> {
        let conditioned = apply_conditioner(self.conditioner.as_ref(), points, context)?;
        let mut sums = evaluate_network(&conditioned, |builder, point| {
            let mut sums = Vec::new();
            for metric in &self.metrics {
                let point = metric.transform.add_to_graph(builder, point);
                for sets in &metric.scales {
                    let minima = Vec::from_iter(sets.iter().map(|set| set.add_min_energy(builder, point)));
                    sums.push(builder.graph.sum(&minima));
                }
            }
            builder.graph.concat(&sums)
        })?;
        for (column, sets) in sums.col_iter_mut().zip(self.metrics.iter().flat_map(|metric| &metric.scales)) {
            column.iter_mut().for_each(|sum| *sum /= (2 * sets.len()) as f64);
        }
        Ok(sums)
    }

    /// Returns each coordinate's deviation from its mean given the context, in about standard deviations.
    pub fn compute_deviations(&self, points: &Mat<f64>, context: &Tensor) -> Result<Mat<f64>> {
        let conditioned = from_tensor(&apply_conditioner(self.conditioner.as_ref(), points, context)?)?;
        Ok(crate::matrix::centred(conditioned.as_ref(), &self.means))
    }

    /// Returns two corrections of each coordinate of each point: to the value that fits the other coordinates in the
    /// closest component of the scale `scale_index`, and to its mean given the context.
    pub fn compute_corrections(
        &self,
        scale_index: usize,
        points: &Mat<f64>,
        context: &Tensor,
    ) -> Result<[Vec<Vec<Correction>>; 2]> {
        let ((row_count, width), metric) = (points.shape(), &self.metrics[0]);
        let components = &metric.scales[scale_index][0];
        let whitening = metric.transform.to_matrix();
        let conditioned = apply_conditioner(self.conditioner.as_ref(), points, context)?;
        let energies = evaluate_network(&conditioned, |builder, point| {
            let point = metric.transform.add_to_graph(builder, point);
            components.add_energies(builder, point)
        })?;
        let (mut values, mut gains) = (from_tensor(&conditioned)?, Mat::<f64>::zeros(row_count, width));
        let means = Mat::from_fn(row_count, width, |_, j| self.means[j]);
        let mean_gains = Mat::from_fn(row_count, width, |i, j| (values[(i, j)] - self.means[j]).powi(2));
        let squared_norms = Vec::from_iter(whitening.col_iter().map(|column| column.squared_norm_l2()));
        for i in 0..row_count {
            let closest =
                (0..energies.ncols()).min_by(|&a, &b| energies[(i, a)].total_cmp(&energies[(i, b)]));
            let (center, precision, directions) = components.get_component(closest.unwrap_or(0));
            let offset = &whitening * Col::from_fn(width, |j| values[(i, j)]) - center;
            let gradient = whitening.transpose()
                * (precision * &offset - &directions * (directions.transpose() * &offset));
            let directions = directions.transpose() * &whitening;
            for j in 0..width {
                let step = gradient[j] / (precision * squared_norms[j] - directions.col(j).squared_norm_l2());
                (values[(i, j)], gains[(i, j)]) = (values[(i, j)] - step, step * gradient[j]);
            }
        }
        Ok([
            self.invert_conditioner(values, &gains, context)?,
            self.invert_conditioner(means, &mean_gains, context)?,
        ])
    }

    fn invert_conditioner(
        &self,
        mut values: Mat<f64>,
        gains: &Mat<f64>,
        context: &Tensor,
    ) -> Result<Vec<Vec<Correction>>> {
        if let Some(conditioner) = &self.conditioner {
            values = from_tensor(&conditioner.to_data(&append_context(conditioner, &values, context)?)?)?;
        }
        let collect_row = |i| {
            (0..values.ncols()).map(|j| Correction { value: values[(i, j)], gain: gains[(i, j)] }).collect()
        };
        Ok((0..values.nrows()).map(collect_row).collect())
    }
}

/// Applies the network that `build` describes to each row of `points`.
fn evaluate_network(
    points: &Tensor,
    build: impl FnOnce(&mut NetworkBuilder, Value) -> Value,
) -> Result<Mat<f64>> {
    let (graph, [point]) = Graph::new([points.dim(1)?]);
    let mut builder = NetworkBuilder { graph, weights: Vec::new() };
    let output = build(&mut builder, point);
    let weights = Tensor::new(builder.weights, &Device::Cpu)?;
    from_tensor(&builder.graph.finish(output).on_cpu().apply(&weights, points)?)
}

fn apply_conditioner(conditioner: Option<&Flow>, points: &Mat<f64>, context: &Tensor) -> Result<Tensor> {
    match conditioner {
        Some(flow) => flow.to_noise(&append_context(flow, points, context)?),
        None => to_tensor(points.as_ref()),
    }
}

/// Appends the leading columns of `context` that `conditioner` was fitted on.
fn append_context(conditioner: &Flow, points: &Mat<f64>, context: &Tensor) -> Result<Tensor> {
    beside_context(points, &context.narrow(1, 0, conditioner.shape().context)?)
}
