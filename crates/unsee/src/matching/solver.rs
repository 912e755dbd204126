//! Following a velocity field.

use candle_core::{DType, Tensor};
use serde::Serialize;

use super::Field;
use crate::Result;

/// A way through time. Data are at 1 and noise is at 0.
#[derive(Clone, Copy, Debug)]
pub struct Journey {
    /// The time to start at.
    pub from: f64,
    /// The time to stop at.
    pub to: f64,
    /// The weight of the conditional velocity: see [`Field::velocity`].
    pub guidance: f64,
    /// The midpoint steps that the whole way from 1 to 0 takes; a part of it takes its share.
    pub steps: usize,
}

/// A number of steps, and its errors as root mean squares.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Accuracy {
    /// The midpoint steps from time 1 to 0.
    pub steps: usize,
    /// How far the end point moves when the steps are doubled.
    pub ode_error: f64,
    /// How far a row is from itself after going there and back.
    pub round_trip_error: f64,
}

/// The step counts to choose from.
const STEP_COUNTS: [usize; 9] = [4, 6, 8, 12, 16, 24, 32, 48, 64];

impl Field {
    /// Carries each row along the field. The steps are fixed, so a row's path does not depend on the others.
    pub fn carry(&self, x: &Tensor, context: &Tensor, journey: Journey) -> Result<Tensor> {
        let Journey { from, to, guidance, steps } = journey;
        let steps = ((to - from).abs() * steps as f64).ceil() as usize;
        let h = (to - from) / steps as f64;
        (0..steps).map(|step| from + h * step as f64).try_fold(x.clone(), |x, t| {
            let halfway = (&x + (self.velocity(&x, context, t, guidance)? * (h / 2.))?)?;
            Ok((x + (self.velocity(&halfway, context, t + h / 2., guidance)? * h)?)?)
        })
    }

    /// The fewest steps, up to 64, that keep both errors on these rows within `tolerance`.
    pub fn choose_steps(
        &self,
        x: &Tensor,
        context: &Tensor,
        guidance: f64,
        tolerance: f64,
    ) -> Result<Accuracy> {
        let carry = |x: &Tensor, from, steps| {
            self.carry(x, context, Journey { from, to: 1. - from, guidance, steps })
        };
        let mut accuracy = Accuracy::default();
        for steps in STEP_COUNTS {
            let end = carry(x, 1., steps)?;
            let ode_error = distance(&end, &carry(x, 1., 2 * steps)?)?;
            accuracy =
                Accuracy { steps, ode_error, round_trip_error: distance(x, &carry(&end, 0., steps)?)? };
            if accuracy.ode_error <= tolerance && accuracy.round_trip_error <= tolerance {
                break;
            }
        }
        Ok(accuracy)
    }
}

/// The root mean square of the differences.
fn distance(a: &Tensor, b: &Tensor) -> Result<f64> {
    Ok((a - b)?.to_dtype(DType::F64)?.sqr()?.mean_all()?.to_scalar::<f64>()?.sqrt())
}
