//! Losses of networks that choose between classes.

use unsee_kernels::{Formula, Graph, Value, formula};

formula! {
    /// Probabilities up to a factor. The bound keeps every class possible, and the sum finite.
    pub(crate) Odds: 1 -> 1 = |logit| [logit.softly_within(25.).exp()]
}

formula!(pub(crate) CrossEntropy: 3 -> 1 = |odds, total, answer| [(total / odds).ln() * answer]);

formula! {
    /// The chance of a wrong class.
    pub(crate) Misses: 3 -> 1 = |odds, total, answer| [(total - odds) / total * answer]
}

/// The cross-entropy of each class, which is zero where the one-hot `answer` is.
pub fn cross_entropy(graph: &mut Graph, logits: Value, answer: Value) -> Value {
    class_loss(graph, CrossEntropy, logits, answer)
}

/// A loss for each class, which is zero where the one-hot `answer` is.
pub(crate) fn class_loss(graph: &mut Graph, loss: impl Formula<3, 1>, logits: Value, answer: Value) -> Value {
    let [odds] = graph.map(Odds, [logits]);
    let total = graph.sum(&[odds]);
    graph.map(loss, [odds, total, answer])[0]
}
