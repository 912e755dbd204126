//! Dividing rows into parts at random.

use std::collections::HashMap;

use faer::Mat;
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::Rng;
use crate::matrix::row_hashes;

/// Rows in a random order that keeps the copies of a row together, so that no part holds a copy of a row
/// in another. A row so common that it is a value of the distribution, not a repeat, is not kept together.
pub(crate) struct Shuffle {
    /// Each row, after the position of the first of its copies.
    order: Vec<(usize, usize)>,
}

impl Shuffle {
    /// Shuffles these rows of `matrix`.
    pub fn new(matrix: &Mat<f64>, rows: &[usize], rng: &mut Rng) -> Self {
        let hashes = row_hashes(matrix, rows);
        let mut order: Vec<_> = hashes.into_iter().zip(rows.iter().copied()).collect();
        order.shuffle(rng);
        let mut copies = HashMap::<u64, (usize, usize)>::with_capacity(rows.len());
        for (position, &(hash, _)) in order.iter().enumerate() {
            let (first, count) = copies.entry(hash).or_insert((position, 0));
            *count += 1;
            // Any of the copies is as likely to lead them, or rows with copies would crowd the front.
            if *count > 1 && rng.random_range(0..*count) == 0 {
                *first = position;
            }
        }
        // Copies that make a spike in every column are spread out, or a model would not know that spike.
        let spike_rows = rows.len().div_ceil(100).max(20);
        let most_copies = (rows.len() / 50).clamp(2, spike_rows - 1);
        let lead = |(position, (hash, row))| match copies[&hash] {
            (first, count) if count <= most_copies => (first, row),
            _ => (position, row),
        };
        let mut order: Vec<_> = order.into_iter().enumerate().map(lead).collect();
        order.sort_unstable();
        Self { order }
    }

    /// The rows from about position `start` to `end`, and the others.
    pub fn part(&self, start: usize, end: usize) -> (Vec<usize>, Vec<usize>) {
        let cut = |position: usize| match position.checked_sub(1) {
            Some(last) => self.order.partition_point(|&(lead, _)| lead <= self.order[last].0),
            None => 0,
        };
        let mut others: Vec<_> = self.order.iter().map(|&(_, row)| row).collect();
        let part = others.drain(cut(start)..cut(end)).collect();
        (part, others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_every_row_once_and_share_no_copies() {
        let matrix = Mat::from_fn(300, 2, |i, j| ((i % 100) * (j + 1)) as f64);
        let rows: Vec<_> = (0..300).collect();
        let shuffle = Shuffle::new(&matrix, &rows, &mut crate::Run::default().rng("test"));
        let mut covered = Vec::new();
        for start in [0, 100, 200] {
            let (part, others) = shuffle.part(start, start + 100);
            assert!(part.len().abs_diff(100) < 3 && part.len() + others.len() == 300);
            assert!(part.iter().all(|a| others.iter().all(|b| a % 100 != b % 100)));
            covered.extend(part);
        }
        covered.sort_unstable();
        assert_eq!(covered, rows);
    }
}
