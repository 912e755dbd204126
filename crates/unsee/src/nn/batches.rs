//! Which rows each training step sees.

use rand::seq::SliceRandom;

use crate::Run;
use crate::run::random;

/// Passes over the rows, each in a new order. A step's batch depends on its number alone.
pub(super) struct Batches<'a> {
    run: &'a Run,
    size: usize,
    order: Vec<u32>,
    /// The pass that `order` is of.
    pass: Option<usize>,
}

impl<'a> Batches<'a> {
    pub fn new(rows: usize, size: usize, run: &'a Run) -> Self {
        Self { run, size, order: vec![0; rows], pass: None }
    }

    /// The rows of a step, counted from 0.
    pub fn rows(&mut self, step: usize) -> Vec<u32> {
        let rows = (step * self.size..(step + 1) * self.size).map(|position| {
            let pass = position / self.order.len();
            if self.pass.replace(pass) != Some(pass) {
                self.order.iter_mut().zip(0..).for_each(|(row, index)| *row = index);
                self.order.shuffle(&mut self.run.indexed_rng(random::EPOCH, pass));
            }
            self.order[position % self.order.len()]
        });
        rows.collect()
    }
}
