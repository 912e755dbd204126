//! Whole tasks on the other devices: the GPU's programs in an emulator, and the portable definitions.

use rayon::ThreadPool;
use unsee::vae::{KlShape, VaeNetwork};
use unsee::{Autoencoder, AutoencoderSettings, Density, Device, Eraser, Removal, Result, Run};
use unsee_kernels::gpu::Precision;

use crate::autoencoders::bars;
use crate::emulator::gpu;
use crate::tables::*;

pub fn others() -> [ThreadPool; 2] {
    [gpu(Precision::Single), Device::Portable(unsee::candle::Device::Cpu)]
        .map(|device| device.pool(2).unwrap())
}

#[test]
fn a_model_of_one_device_gives_the_same_on_another() -> Result<()> {
    let (rows, settings, run) = (jets("", 300), settings(&["mass", "kind"], Some(12)), &Run::default());
    let fit = || {
        Ok::<_, unsee::Error>((Eraser::fit(&rows, &settings, run)?.0, Density::fit(&rows, &settings, run)?.0))
    };
    let pool = gpu(Precision::Single).pool(2)?;
    let (on_gpu, on_cpu) = (pool.install(fit)?, fit()?);
    let apply = |(eraser, density): &(Eraser, Density)| {
        let (residuals, scores) = (eraser.residual(&rows, Removal::default())?, density.score(&rows)?);
        Ok::<_, unsee::Error>([column(&residuals, "residual_0"), column(&scores, "log_density")].concat())
    };
    let expected = apply(&on_gpu)?;
    for pool in others() {
        let error = rms_difference(&pool.install(|| apply(&on_gpu))?, &expected);
        assert!(error < 1e-4, "{error}");
    }
    let apart = rms_difference(&apply(&on_cpu)?, &expected);
    assert!(apart > 0. && apart < 1e-2, "{apart}");
    Ok(())
}

#[test]
fn an_autoencoder_takes_the_same_steps_in_less_precision() -> Result<()> {
    let network = Some(VaeNetwork::Kl(KlShape { channels: vec![8, 8], ..KlShape::small() }));
    let settings = AutoencoderSettings { network, steps: Some(40), ..Default::default() };
    let fit = || {
        Autoencoder::fit(&bars("", 60), &settings, &Run::default()).map(|(.., summary)| summary.variance_kept)
    };
    let expected = fit()?;
    for precision in [Precision::Tf32, Precision::Bf16] {
        let kept = gpu(precision).pool(2)?.install(fit)?;
        assert!(kept != expected && (kept - expected).abs() < 0.02, "{precision:?}: {kept} {expected}");
    }
    Ok(())
}
