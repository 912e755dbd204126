//! A formula as a kernel.

use std::array::from_fn;

use super::plan::Argument;
use super::{At, Plan};
use crate::Formula;
use crate::real::{Source, pull_back};

/// An input of a formula. A short one is used over and over.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub at: At,
    pub count: usize,
    pub wants_gradient: bool,
}

impl Operand {
    /// Whether one thread can add to a number of both gradients, with no other thread at the same place.
    fn goes_with(self, other: Self) -> bool {
        self.count == other.count && (self.at + self.count <= other.at || other.at + other.count <= self.at)
    }
}

fn arguments(inputs: &[Operand], outputs: &[At]) -> Vec<Argument> {
    let inputs =
        (0..).zip(inputs).flat_map(|(n, x)| [(format!("x{n}"), x.at.into()), (format!("count{n}"), x.count)]);
    inputs.chain((0..).zip(outputs).map(|(n, &y)| (format!("y{n}"), y.into()))).collect()
}

impl Plan {
    /// So many of each output, with the backward pass.
    pub fn map<const N: usize, const M: usize>(
        &mut self,
        formula: &impl Formula<N, M>,
        (inputs, outputs): ([Operand; N], [At; M]),
        count: usize,
    ) {
        let source = Source::default();
        let results = formula.eval(from_fn(|n| source.read(format!("x{n}[i % count{n}]"))));
        (0..).zip(results).for_each(|(n, result)| source.add(format!("y{n}[i] = {result};")));
        self.launch(count, arguments(&inputs, &outputs), &source.finish());
        self.map_backward(formula, (inputs, outputs), count);
    }

    /// That backward pass alone.
    pub fn map_backward<const N: usize, const M: usize>(
        &mut self,
        formula: &impl Formula<N, M>,
        (inputs, outputs): ([Operand; N], [At; M]),
        count: usize,
    ) {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for n in (0..N).filter(|&n| inputs[n].wants_gradient) {
            match groups
                .iter_mut()
                .find(|group| group.iter().all(|&other| inputs[n].goes_with(inputs[other])))
            {
                Some(group) => group.push(n),
                None => groups.push(vec![n]),
            }
        }
        self.backward(|plan| {
            for group in groups {
                let source = Source::default();
                source.add(format!("for (int k = i; k < count; k += count{}) {{", group[0]));
                let values = from_fn(|n| source.read(format!("x{n}[k % count{n}]")));
                let by_inputs = pull_back(formula, values, from_fn(|n| source.read(format!("BY(y{n})[k]"))));
                group.iter().for_each(|&n| source.add(format!("BY(x{n})[i] += {};", by_inputs[n])));
                let arguments = [arguments(&inputs, &outputs), vec![("count".into(), count)]].concat();
                plan.launch(inputs[group[0]].count, arguments, &(source.finish() + "}"));
            }
        });
    }
}
