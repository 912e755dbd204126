//! The optimiser against PyTorch and against its portable definition.

use candle_core::{DType, Device, Result, Tensor, Var};
use unsee_kernels::AdamW;

/// Twenty steps on `Σ w⁴`, from `w = sin(0), sin(1), ...`. Only `f32` takes the fused path.
fn descend(count: usize, dtype: DType) -> Result<Vec<f64>> {
    let weights = Var::from_tensor(&Tensor::arange(0., count as f64, &Device::Cpu)?.sin()?.to_dtype(dtype)?)?;
    let mut optimiser = AdamW::new(&weights, 0.1, 2.)?;
    for _ in 0..20 {
        let gradient = ((weights.sqr()? * weights.as_tensor())? * 4.)?;
        assert!(optimiser.step(&weights, &gradient, 0.02)?);
    }
    weights.to_dtype(DType::F64)?.to_vec1()
}

#[test]
fn it_matches_pytorch() -> Result<()> {
    // torch.optim.AdamW(lr=0.02, betas=(0.9, 0.99), weight_decay=0.1) after clip_grad_norm_(2), 19 weights.
    let expected = [0.2538946, -0.0039503, -0.5305553, -0.3404447];
    for (found, expected) in descend(19, DType::F32)?[15..].iter().zip(expected) {
        assert!((found - expected).abs() < 1e-5, "{found} against {expected}");
    }
    Ok(())
}

#[test]
fn the_fused_step_matches_the_portable_one() -> Result<()> {
    for (fused, portable) in descend(20_003, DType::F32)?.iter().zip(descend(20_003, DType::F64)?) {
        assert!((fused - portable).abs() < 1e-5, "{fused} against {portable}");
    }
    Ok(())
}

#[test]
fn a_gradient_that_is_not_finite_changes_nothing() -> Result<()> {
    let weights = Var::new(&[1f32, 2.], &Device::Cpu)?;
    let gradient = Tensor::new(&[1., f32::NAN], &Device::Cpu)?;
    assert!(!AdamW::new(&weights, 0.1, 1.)?.step(&weights, &gradient, 0.1)?);
    assert_eq!(weights.to_vec1::<f32>()?, [1., 2.]);
    Ok(())
}
