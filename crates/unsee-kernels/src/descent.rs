//! Training steps on any device.

use candle_core::{Result, Tensor, Var};

use crate::gpu::Training;
use crate::{AdamW, Device, Network};

/// Steps of [`AdamW`] down the mean output of a network. On a GPU, the caller can prepare the next batch between the
/// start of a step and its finish.
pub struct Descent<'a> {
    network: &'a Network,
    weights: &'a Var,
    frozen: Option<&'a Tensor>,
    optimiser: AdamW,
    /// The GPU's program, and whether its weights and moments are the newer ones.
    resident: Option<(Training, bool)>,
    loss: Option<f64>,
}

/// The trained weights, and then those that are frozen.
pub fn with_frozen(weights: &Var, frozen: Option<&Tensor>) -> Result<Tensor> {
    frozen.map_or(Ok(weights.detach()), |frozen| Tensor::cat(&[&weights.detach(), frozen], 0))
}

impl<'a> Descent<'a> {
    /// The network reads any `frozen` weights after the trained ones.
    pub fn new(
        network: &'a Network,
        (weights, frozen): (&'a Var, Option<&'a Tensor>),
        optimiser: AdamW,
    ) -> Self {
        Self { network, weights, frozen, optimiser, resident: None, loss: None }
    }

    /// Starts a step, which must be finished before anything else is done.
    pub fn start(&mut self, batch: &Tensor, learning_rate: f64) -> Result<()> {
        let Device::Gpu(machine, precision) = self.network.device() else {
            let (loss, gradient) =
                self.network.mean_and_gradient(&with_frozen(self.weights, self.frozen)?, batch)?;
            let gradient = gradient.narrow(0, 0, self.weights.dim(0)?)?;
            self.loss = self.optimiser.step(self.weights, &gradient, learning_rate)?.then_some(loss);
            return Ok(());
        };
        let (rows, all) = (batch.dim(0)?, || with_frozen(self.weights, self.frozen));
        let (mut training, is_newer) = match self.resident.take() {
            Some(resident) if resident.0.rows == rows => resident,
            Some(_) => candle_core::bail!("on a GPU, all batches must have the same size"),
            None => {
                self.network.check(&all()?, batch)?;
                let sizes = [rows, self.weights.dim(0)?, all()?.dim(0)?];
                (Training::new(&*self.network.kernel, (&*machine, precision), sizes)?, false)
            }
        };
        if !is_newer {
            training.upload([&all()?, &self.optimiser.moments[0], &self.optimiser.moments[1]])?;
        }
        let [shrink, rate, epsilon] = self.optimiser.coefficients(learning_rate);
        training.start(batch, [self.optimiser.max_norm, shrink, rate, epsilon])?;
        self.resident = Some((training, true));
        Ok(())
    }

    /// The loss of the step. There is none if its gradient was not finite, and then nothing has changed.
    pub fn finish(&mut self) -> Result<Option<f64>> {
        if let Some((training, _)) = &mut self.resident {
            self.loss = training.finish()?;
            self.optimiser.steps += usize::from(self.loss.is_some());
        }
        Ok(self.loss)
    }

    /// Brings the weights and the optimiser up to date. Until the next step, both may be read and changed.
    pub fn settle(&mut self) -> Result<&mut AdamW> {
        if let Some((training, is_newer @ true)) = &mut self.resident {
            training.download([self.weights, &self.optimiser.moments[0], &self.optimiser.moments[1]])?;
            *is_newer = false;
        }
        Ok(&mut self.optimiser)
    }
}
