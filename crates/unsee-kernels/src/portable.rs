//! Running a graph as plain candle tensors, on any device and in any precision.

use std::collections::BTreeMap;

use candle_core::{Result, Tensor};

use crate::{Graph, Value};

/// The values computed so far, each as `rows × width`.
pub(crate) struct Portable<'a> {
    pub weights: &'a Tensor,
    pub rows: usize,
    /// Each tensor by the place of its first column.
    computed: BTreeMap<usize, Tensor>,
}

pub(crate) fn run(graph: &Graph, output: Value, weights: &Tensor, input: &Tensor) -> Result<Tensor> {
    let mut visible = vec![1.; weights.dim(0)?];
    graph.hide(&mut visible);
    let weights = &(weights * Tensor::new(visible, weights.device())?.to_dtype(weights.dtype())?)?;
    let mut pass = Portable { weights, rows: input.dim(0)?, computed: [(0, input.clone())].into() };
    for op in &graph.ops {
        op.portable(&mut pass)?;
    }
    pass.get(output)
}

impl Portable<'_> {
    pub fn get(&self, value: Value) -> Result<Tensor> {
        self.gather(value.places())
    }

    /// The columns at these places.
    pub fn gather(&self, places: impl Iterator<Item = usize>) -> Result<Tensor> {
        let owner = |place| self.computed.range(..=place).next_back().expect("the input is at place 0");
        let places: Vec<_> = places.collect();
        let runs = places.chunk_by(|&a, &b| b == a + 1 && !self.computed.contains_key(&b)).map(|run| {
            let (start, tensor) = owner(run[0]);
            tensor.narrow(1, run[0] - start, run.len())
        });
        Tensor::cat(&runs.collect::<Result<Vec<_>>>()?, 1)?.contiguous()
    }

    /// `value` over and over, up to `width` columns.
    pub fn cycled(&self, value: Value, width: usize) -> Result<Tensor> {
        let shape = (self.rows, width / value.width(), value.width());
        self.get(value)?.unsqueeze(1)?.broadcast_as(shape)?.reshape((self.rows, width))
    }

    pub fn set(&mut self, value: Value, tensor: Tensor) {
        self.computed.insert(value.start, tensor);
    }

    pub fn set_all(&mut self, values: &[Value], tensors: Vec<Tensor>) {
        for (&value, tensor) in values.iter().zip(tensors) {
            self.set(value, tensor);
        }
    }
}
