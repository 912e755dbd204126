//! Steps that copy numbers.

use super::{At, Plan, launch};

/// A matrix that lies anywhere.
#[derive(Clone, Copy)]
pub(crate) struct View {
    pub at: At,
    /// The distance between its rows, and between its columns.
    pub steps: [usize; 2],
}

impl View {
    pub fn by_rows(at: At, width: usize) -> Self {
        Self { at, steps: [width, 1] }
    }

    pub fn by_columns(at: At, rows: usize) -> Self {
        Self { at, steps: [1, rows] }
    }

    /// The same from this column on.
    pub fn skip(self, columns: usize) -> Self {
        Self { at: self.at + columns * self.steps[1], ..self }
    }

    pub fn by(self) -> Self {
        Self { at: self.at.by(), ..self }
    }
}

impl Plan {
    /// `to = from`, or `+=`, for matrices of this shape.
    pub fn assign(&mut self, to: View, from: View, shape: [usize; 2], adds: bool) {
        // Neighbouring threads write to neighbouring places.
        let [outer, inner] = if to.steps[1] == 1 { [0, 1] } else { [1, 0] };
        launch!(
            self,
            shape[0] * shape[1],
            [
                to = to.at,
                from = from.at,
                count = shape[inner],
                to_outer = to.steps[outer],
                to_inner = to.steps[inner],
                from_outer = from.steps[outer],
                from_inner = from.steps[inner],
                adds
            ],
            "to += i / count * to_outer + i % count * to_inner;
             *to = (adds ? *to : 0.f) + from[i / count * from_outer + i % count * from_inner];"
        );
    }

    /// `to = from` for so many columns of every row, with its backward pass.
    pub fn copy(&mut self, to: View, from: View, width: usize) {
        self.assign(to, from, [self.rows, width], false);
        self.backward(|plan| plan.assign(from.by(), to.by(), [plan.rows, width], true));
    }

    pub fn fill(&mut self, to: At, count: usize, number: f32) {
        launch!(self, count, [to, bits = number.to_bits() as usize], "to[i] = from_bits(bits);");
    }

    /// Each pair is of a column of `to` and one of `from`, which are `unit` numbers wide. A column gets the sum of all
    /// that it is paired with. Both have so many `rows`.
    pub fn gather(&mut self, [to, from]: [View; 2], pairs: Vec<[usize; 2]>, [rows, unit]: [usize; 2]) {
        self.gather_one_way([to, from], pairs.clone(), [rows, unit], false);
        self.backward(|plan| {
            let pairs = pairs.into_iter().map(|[to, from]| [from, to]).collect();
            plan.gather_one_way([from.by(), to.by()], pairs, [rows, unit], true);
        });
    }

    fn gather_one_way(
        &mut self,
        [to, from]: [View; 2],
        mut pairs: Vec<[usize; 2]>,
        [rows, unit]: [usize; 2],
        adds: bool,
    ) {
        pairs.sort_unstable();
        let groups = || pairs.chunk_by(|a, b| a[0] == b[0]);
        let mut table = |numbers: &mut dyn Iterator<Item = usize>| {
            self.constants(numbers.map(|number| f32::from_bits(number as u32)))
        };
        let ends = groups().scan(0, |end, group| Some(*end + group.len()).inspect(|next| *end = *next));
        let (targets, count) = (table(&mut groups().map(|group| group[0][0])), groups().count());
        let (starts, sources) =
            (table(&mut std::iter::once(0).chain(ends)), table(&mut pairs.iter().map(|pair| pair[1])));
        launch!(
            self,
            rows * count * unit,
            [
                to = to.at,
                from = from.at,
                to_row = to.steps[0],
                from_row = from.steps[0],
                targets,
                starts,
                sources,
                count,
                unit,
                adds
            ],
            "int row = i / unit / count, own = i / unit % count;
             to += row * to_row + ((int*)targets)[own] * unit + i % unit;
             float sum = adds ? *to : 0.f;
             for (int k = ((int*)starts)[own]; k < ((int*)starts)[own + 1]; k++)
               sum += from[row * from_row + ((int*)sources)[k] * unit + i % unit];
             *to = sum;"
        );
    }
}
