//! Long sums.

use super::plan::Argument;
use super::{At, Plan, launch};

/// The most terms that one thread adds up.
const TERMS: usize = 64;

impl Plan {
    /// Sums `outer × count × inner` numbers over their middle axis. It may add to what `to` holds.
    pub fn sum(&mut self, to: At, from: At, shape: [usize; 3], adds: bool) {
        self.sum_of(to, ("from[k]", launch!(@arguments from)), shape, adds);
    }

    /// As [`sum`](Self::sum), of a C expression. That knows the index `k` of its term, and `own` of its sum.
    pub fn sum_of(
        &mut self,
        to: At,
        (term, given): (&str, Vec<Argument>),
        [outer, count, inner]: [usize; 3],
        adds: bool,
    ) {
        let parts = count.div_ceil(TERMS).max(1);
        let sums = if parts > 1 { self.scratch(outer * parts * inner) } else { to };
        let arguments = launch!(@arguments sums, count, inner, parts, adds = adds && parts == 1);
        let body = format!(
            "int outer = i / inner / parts, own = outer * inner + i % inner;
             float sum = 0.f;
             for (int step = i / inner % parts; step < count; step += parts) {{
               int k = (outer * count + step) * inner + i % inner;
               sum += {term};
             }}
             sums[i] = (adds ? sums[i] : 0.f) + sum;"
        );
        self.launch(outer * parts * inner, [arguments, given].concat(), &body);
        if parts > 1 {
            self.sum(to, sums, [outer, parts, inner], adds);
        }
    }
}
