//! Adding up the numbers of a row.

use candle_core::Result;
use fearless_simd::dispatch;

use super::Op;
use crate::Value;
use crate::fused::{Backward, Forward, Line};
use crate::gpu::View;
use crate::lowered::Lowering;
use crate::portable::Portable;

const RUN: usize = 128;

pub(crate) struct Sum {
    pub terms: Vec<Value>,
    pub total: Value,
}

impl Sum {
    fn places(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().flat_map(|term| term.places())
    }
}

impl Op for Sum {
    /// Short runs are summed first, or the many terms of an image would each be rounded to the total's precision.
    fn forward(&self, pass: &mut Forward) {
        dispatch!(pass.level, _ => {
            let mut total = Line::ZERO;
            for run in self.terms.iter().flat_map(|term| pass.values[term.places()].chunks(RUN)) {
                let mut sum = Line::ZERO;
                for &line in run {
                    sum = sum + line;
                }
                total = total + sum;
            }
            pass.values[self.total.start] = total;
        });
    }

    fn backward(&self, pass: &mut Backward) {
        dispatch!(pass.level, _ => for place in self.places() {
            pass.by_values[place] = pass.by_values[place] + pass.by_values[self.total.start];
        });
    }

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        let total = match self.places().next() {
            Some(_) => pass.gather(self.places())?.sum_keepdim(1)?,
            None => pass.gather(0..1)?.zeros_like()?,
        };
        pass.set(self.total, total);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        let (long, short): (Vec<Value>, Vec<_>) = self.terms.iter().partition(|term| term.width() > RUN);
        let pairs: Vec<_> =
            short.iter().flat_map(|term| term.places()).map(|place| [self.total.start, place]).collect();
        let (has_short, total, rows) = (!pairs.is_empty(), pass.at(self.total), pass.plan.rows);
        pass.gather(pairs);
        for (index, term) in long.into_iter().enumerate() {
            let (view, shape) = (pass.view(term), [rows, term.width()]);
            pass.plan.sum(total, view.at, [1, term.width(), rows], has_short || index > 0);
            pass.plan
                .backward(|plan| plan.assign(view.by(), View { at: total.by(), steps: [1, 0] }, shape, true));
        }
    }
}
