//! The multilayer perceptron.

use unsee_kernels::{Dense, Graph, Value};

use super::Layout;

/// Dense layers with hard swish between them. The last starts at zero.
pub(crate) struct Mlp {
    hidden: Vec<Dense>,
    pub last: Dense,
}

impl Mlp {
    pub fn new(layout: &mut Layout, name: &str, mut inputs: usize, hidden: &[usize], outputs: usize) -> Self {
        // Without inputs the output is a constant, which the last bias can hold alone.
        let hidden = if inputs == 0 { &[] } else { hidden };
        let layers = hidden.iter().enumerate().map(|(index, &width)| {
            layout.dense(format!("{name}.{index}"), std::mem::replace(&mut inputs, width), width, 1.)
        });
        let hidden: Vec<_> = layers.collect();
        let last = layout.dense(format!("{name}.{}", hidden.len()), inputs, outputs, 0.);
        Self { hidden, last }
    }

    pub fn layers(&self) -> impl Iterator<Item = Dense> {
        self.hidden.iter().copied().chain([self.last])
    }

    /// What the last layer gets.
    pub fn features(&self, graph: &mut Graph, x: Value) -> Value {
        self.hidden.iter().fold(x, |x, &layer| graph.activated(layer, x))
    }

    pub fn apply(&self, graph: &mut Graph, x: Value) -> Value {
        let features = self.features(graph, x);
        graph.dense(self.last, features)
    }
}
