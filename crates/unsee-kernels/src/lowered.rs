//! A graph as steps for a GPU. As in a tile on the CPU, each of its numbers has a line with all rows side by side.

use crate::gpu::{At, Operand, Plan, View, launch};
use crate::{Graph, Value};

pub(crate) struct Lowering<'a> {
    pub plan: &'a mut Plan,
    /// Where the first line starts.
    lines: At,
}

pub(crate) fn lower(graph: &Graph, output: Value, plan: &mut Plan, [input_rows, output_rows]: [View; 2]) {
    if !graph.masks.is_empty() {
        let end = graph.masks.values().map(|mask| mask.layer.bias_offset()).max().unwrap_or(0);
        let mut visible = vec![1.; end];
        graph.hide(&mut visible);
        let (visible, count) = (plan.constants(visible), end.min(graph.weights));
        let hide = |plan: &mut Plan, numbers: At| {
            launch!(plan, count, [numbers, visible], "if (visible[i] == 0.f) numbers[i] = 0.f;")
        };
        hide(plan, plan.weights);
        plan.backward(|plan| hide(plan, plan.weights.by()));
    }
    let (lines, rows) = (plan.values(graph.places * plan.rows), plan.rows);
    plan.assign(View::by_columns(lines, rows), input_rows, [rows, graph.input_width], false);
    for op in &graph.ops {
        op.lower(&mut Lowering { plan: plan.operation(), lines });
    }
    plan.copy(output_rows, View::by_columns(lines + output.start * rows, rows), output.width());
}

impl Lowering<'_> {
    pub fn at(&self, value: Value) -> At {
        self.lines + value.start * self.plan.rows
    }

    pub fn view(&self, value: Value) -> View {
        View::by_columns(self.at(value), self.plan.rows)
    }

    pub fn operand(&self, value: Value) -> Operand {
        Operand { at: self.at(value), count: value.width() * self.plan.rows, wants_gradient: value.learned }
    }

    /// The first place of each pair gets the sum of all that it is paired with.
    pub fn gather(&mut self, pairs: Vec<[usize; 2]>) {
        self.plan.gather([View::by_rows(self.lines, 0); 2], pairs, [1, self.plan.rows]);
    }
}
