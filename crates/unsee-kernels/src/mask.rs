//! Dense layers whose outputs each see only some of the inputs.

use std::ops::Range;
use std::sync::Arc;

use crate::Dense;

/// The inputs that each output of a layer sees. Neither end ever moves left from one output to the next,
/// so the blocks that are all zero are easy to skip.
#[derive(Clone, Debug)]
pub struct Mask {
    pub(crate) layer: Dense,
    spans: Arc<[Range<usize>]>,
}

impl Mask {
    /// Panics unless there is one span within the inputs for each output, in order.
    pub fn new(layer: Dense, spans: impl IntoIterator<Item = Range<usize>>) -> Self {
        let spans: Arc<[_]> = spans.into_iter().collect();
        assert_eq!(spans.len(), layer.outputs, "the number of spans");
        assert!(spans.iter().all(|span| span.start <= span.end && span.end <= layer.inputs));
        assert!(spans.is_sorted_by(|a, b| a.start <= b.start && a.end <= b.end), "spans out of order");
        Self { layer, spans }
    }

    /// The inputs that any of these outputs sees.
    pub fn seen_by(&self, outputs: &Range<usize>) -> Range<usize> {
        self.spans[outputs.start].start..self.spans[outputs.end - 1].end
    }

    /// The outputs that see any of these inputs.
    pub(crate) fn seeing(&self, inputs: &Range<usize>) -> Range<usize> {
        let first = self.spans.partition_point(|span| span.end <= inputs.start);
        first..self.spans.partition_point(|span| span.start < inputs.end).max(first)
    }

    /// Zeroes what it hides, in all of a network's weights or in their gradient.
    pub(crate) fn hide(&self, weights: &mut [f32]) {
        for (output, span) in self.spans.iter().enumerate() {
            let row = &mut weights[self.layer.offset + output * self.layer.inputs..][..self.layer.inputs];
            row[..span.start].fill(0.);
            row[span.end..].fill(0.);
        }
    }
}
