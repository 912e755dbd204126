//! The log-density of a flow that draws noise, bounded from below by importance sampling.

use candle_core::Tensor;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::stats::log_add_exp;
use crate::{Result, Rng};

/// `rows`, each followed by `count` standard normal numbers. They depend on the row and on `sample` alone, so
/// a row always gets the same figure, in any batch.
pub(super) fn with_draws(rows: &Tensor, count: usize, sample: usize) -> Result<Tensor> {
    if count == 0 {
        return Ok(rows.clone());
    }
    let mut draws = vec![0f32; rows.dim(0)? * count];
    draws.par_chunks_mut(count).zip(rows.to_vec2::<f32>()?).for_each(|(draws, row)| {
        let mut rng = Rng::seed_from_u64(xxh3_64_with_seed(bytemuck::cast_slice(&row), sample as u64));
        draws.fill_with(|| rng.sample(StandardNormal));
    });
    Ok(Tensor::cat(&[rows, &Tensor::from_vec(draws, (rows.dim(0)?, count), rows.device())?], 1)?)
}

/// Given what `terms` finds with each sample, the logarithm of the mean importance weight, and the weighted
/// mean of the decoders' part.
pub(super) fn combine(samples: usize, terms: impl Fn(usize) -> Result<Tensor>) -> Result<Tensor> {
    let first = terms(0)?;
    let numbers = |terms: &Tensor| terms.flatten_all()?.to_vec1::<f32>();
    let mut sums: Vec<_> = numbers(&first)?.into_iter().map(f64::from).collect();
    for sample in 1..samples {
        for (sum, next) in
            sums.as_chunks_mut::<2>().0.iter_mut().zip(numbers(&terms(sample)?)?.as_chunks::<2>().0)
        {
            let (log_weight, decoded) = (f64::from(next[0]), f64::from(next[1]));
            let total = log_add_exp(sum[0], log_weight);
            if log_weight.is_finite() {
                sum[1] += (log_weight - total).exp() * (decoded - sum[1]);
            }
            sum[0] = total;
        }
    }
    let means = sums.as_chunks::<2>().0.iter().flat_map(|sum| [sum[0] - (samples as f64).ln(), sum[1]]);
    Ok(Tensor::from_vec(means.map(|mean| mean as f32).collect(), first.shape(), first.device())?)
}
