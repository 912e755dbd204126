//! Applying a network on a machine.

use std::sync::{Arc, Mutex, PoisonError};

use candle_core::Result;

use super::plan::Ready;
use super::{At, Machine, Plan, Precision, View};
use crate::network::Kernel;

/// More rows than have this many values go through in pieces.
const MOST_VALUES: usize = 1 << 28;

/// How many programs a network keeps.
const KEPT: usize = 3;

/// A network's programs, each for a power of two of rows. The last used is last.
#[derive(Default)]
pub(crate) struct Forwards(Mutex<Programs>);

#[derive(Default)]
struct Programs {
    row_values: Option<usize>,
    loaded: Vec<Forward>,
}

struct Forward {
    machine: Arc<dyn Machine>,
    rows: usize,
    ready: Ready,
    /// Of the weights, the input and the output.
    places: [At; 3],
}

/// Adds a network's steps to a plan, and gives the places of its input and output rows.
pub(super) fn lower(kernel: &dyn Kernel, plan: &mut Plan) -> [At; 2] {
    let [_, widths @ ..] = kernel.sizes();
    let views = widths.map(|width| View::by_rows(plan.values(plan.rows * width), width));
    kernel.lower(plan, views);
    views.map(|view| view.at)
}

/// About how many values a network computes for a row.
pub(super) fn row_values(kernel: &dyn Kernel) -> usize {
    let mut plan = Plan::new([1, 0], Precision::Single, false);
    lower(kernel, &mut plan);
    plan.value_count()
}

impl Forwards {
    pub fn apply(
        &self,
        kernel: &dyn Kernel,
        machine: &Arc<dyn Machine>,
        [weights, input]: [&[f32]; 2],
    ) -> Result<Vec<f32>> {
        let Programs { row_values: each, loaded } =
            &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let [count, inputs, outputs] = kernel.sizes();
        let most = (MOST_VALUES / *each.get_or_insert_with(|| row_values(kernel))).max(1);
        let rows = (input.len() / inputs).next_power_of_two().min(1 << most.ilog2());
        let fits = |own: &Forward| own.rows == rows && Arc::ptr_eq(&own.machine, machine);
        let forward = if let Some(index) = loaded.iter().position(fits) {
            loaded.remove(index)
        } else {
            loaded.drain(..loaded.len().saturating_sub(KEPT - 1));
            let mut plan = Plan::new([rows, count], Precision::Single, false);
            let [input, output] = lower(kernel, &mut plan);
            let places = [plan.weights, input, output];
            Forward { machine: machine.clone(), rows, ready: plan.load(&**machine)?, places }
        };
        let (Forward { ready, places, .. }, mut output) =
            (loaded.push_mut(forward), vec![0.; input.len() / inputs * outputs]);
        ready.write(places[0], &weights[..count])?;
        for (input, output) in input.chunks(rows * inputs).zip(output.chunks_mut(rows * outputs)) {
            ready.write(places[1], input)?;
            ready.loaded.start()?;
            ready.read(places[2], output)?;
        }
        Ok(output)
    }
}
