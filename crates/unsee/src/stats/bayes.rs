//! Iterative Bayesian unfolding of one histogram (D'Agostini 1995).

use faer::Mat;

/// The counts of each true bin, given the `observed` counts.
///
/// `simulated` has a row for each observed bin and a column for each true bin. Its last row counts the events that
/// were missed. Its last column counts those without a truth, which keep their share of what is observed. One
/// iteration takes the simulation as the prior.
pub(crate) fn iterative_bayes(simulated: &Mat<f64>, observed: &[f64], iterations: usize) -> Vec<f64> {
    let seen = simulated.subrows(0, simulated.nrows() - 1);
    let ratio = |a: f64, b: f64| if b > 0. { a / b } else { 0. };
    let (scale, bins) = (ratio(observed[..seen.nrows()].iter().sum(), seen.sum()), seen.ncols() - 1);
    let (mut gains, mut counts) = (vec![scale; bins + 1], vec![0.; bins]);
    for _ in 0..iterations {
        counts.fill(0.);
        for (row, &count) in seen.row_iter().zip(observed) {
            let expected = || row.iter().zip(&gains).map(|(simulated, gain)| simulated * gain);
            let unit = ratio(count, expected().sum());
            counts.iter_mut().zip(expected()).for_each(|(count, expected)| *count += unit * expected);
        }
        for ((gain, count), own) in gains.iter_mut().zip(&counts).zip(seen.col_iter()) {
            *gain = ratio(count.max(0.), own.sum());
        }
    }
    let columns = simulated.col_iter().zip(seen.col_iter());
    counts.iter().zip(columns).map(|(count, (all, seen))| count * ratio(all.sum(), seen.sum())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iteration_inverts_the_response_with_its_misses_and_fakes() {
        // Of true counts (300, 100), the response shows (200, 100), and fakes add a tenth of that to the second bin.
        let simulated = faer::mat![[60., 20., 0.], [20., 40., 14.], [20., 40., 0.]];
        let counts = iterative_bayes(&simulated, &[200., 130.], 500);
        assert!((counts[0] - 300.).abs() < 1e-6 && (counts[1] - 100.).abs() < 1e-6, "{counts:?}");
        let once = iterative_bayes(&simulated, &[200., 130.], 1);
        assert!((once[0] - (200. * 0.75 + 130. * 20. / 74.) / 0.8).abs() < 1e-9);
    }
}
