//! A fused kernel as a candle operation.

use std::sync::Arc;

use candle_core::{CpuStorage, CustomOp2, DType, Layout, Result, Shape, Tensor, Var, bail};
use fearless_simd::Level;

use crate::gpu::{Forwards, Plan, View};
use crate::storage::{is_fusable, numbers, read};
use crate::{Device, ImageNet};

/// A network on matrices that are stored by rows.
pub(crate) trait Kernel: Send + Sync {
    /// How many weights it reads, and the widths of its input and its output.
    fn sizes(&self) -> [usize; 3];

    fn forward(&self, level: Level, weights: &[f32], input: &[f32]) -> Vec<f32>;

    /// Goes forward and back.
    fn backward(&self, level: Level, weights: &[f32], input: &[f32], upstream: Upstream) -> Gradients;

    fn portable(&self, weights: &Tensor, input: &Tensor) -> Result<Tensor>;

    /// Adds its steps to a GPU's program, from these input rows to these output rows.
    fn lower(&self, plan: &mut Plan, rows: [View; 2]);
}

/// The gradient by a network's output.
#[derive(Clone, Copy)]
pub(crate) enum Upstream<'a> {
    /// One for each output of each row. The gradient by the input is wanted too.
    Each(&'a [f32]),
    /// The same for all.
    Uniform(f32),
}

pub(crate) struct Gradients {
    pub output: Vec<f32>,
    pub by_weights: Vec<f32>,
    /// Has a meaning only for [`Upstream::Each`].
    pub by_input: Vec<f32>,
}

/// A function of a flat vector of weights and a matrix of rows, which treats each row alone.
///
/// On the CPU, a row's result has the same bits in any batch, and gradients have the same bits on any number of threads.
#[derive(Clone)]
pub struct Network {
    pub(crate) kernel: Arc<dyn Kernel>,
    pub(crate) level: Level,
    /// Its programs on a GPU, unless it keeps to the CPU.
    pub(crate) forwards: Option<Arc<Forwards>>,
}

impl From<ImageNet> for Network {
    fn from(net: ImageNet) -> Self {
        Self::new(net)
    }
}

impl Network {
    pub(crate) fn new(kernel: impl Kernel + 'static) -> Self {
        Self { kernel: Arc::new(kernel), level: Level::new(), forwards: Some(Arc::default()) }
    }

    /// It then runs on the CPU whatever the [`Device`]. That suits a network which is applied only once.
    pub fn on_cpu(self) -> Self {
        Self { forwards: None, ..self }
    }

    pub(crate) fn device(&self) -> Device {
        self.forwards.as_ref().map_or(Device::Cpu, |_| Device::current())
    }

    /// The output for each row. Candle can differentiate it by both arguments.
    pub fn apply(&self, weights: &Tensor, input: &Tensor) -> Result<Tensor> {
        self.check(weights, input)?;
        match self.device() {
            Device::Portable(device) if input.dim(0)? > 0 => self
                .apply_portable(&weights.to_device(&device)?, &input.to_device(&device)?)?
                .to_device(input.device()),
            _ if is_fusable(input) => weights.contiguous()?.apply_op2(&input.contiguous()?, self.clone()),
            _ => self.apply_portable(weights, input),
        }
    }

    /// As [`apply`](Self::apply), but built from plain tensor operations.
    pub fn apply_portable(&self, weights: &Tensor, input: &Tensor) -> Result<Tensor> {
        self.check(weights, input)?;
        self.kernel.portable(weights, input)
    }

    /// The mean of the outputs and its gradient by the weights, in one pass over the rows. For a GPU, see
    /// [`Descent`](crate::Descent).
    pub fn mean_and_gradient(&self, weights: &Tensor, input: &Tensor) -> Result<(f64, Tensor)> {
        self.check(weights, input)?;
        if !is_fusable(input) || matches!(self.device(), Device::Portable(_)) {
            let weights = Var::from_tensor(weights)?;
            let mean = self.apply(&weights, input)?.mean_all()?;
            let gradient = mean.backward()?.remove(&weights).map_or_else(|| weights.zeros_like(), Ok)?;
            return Ok((mean.to_dtype(DType::F64)?.to_scalar()?, gradient));
        }
        let count = input.dim(0)? * self.kernel.sizes()[2];
        let each = Upstream::Uniform(1. / count as f32);
        let result = read(weights, |weights| {
            read(input, |input| Ok(self.kernel.backward(self.level, weights, input, each)))
        })?;
        let mean = result.output.iter().map(|&output| f64::from(output)).sum::<f64>() / count as f64;
        Ok((mean, Tensor::from_vec(result.by_weights, weights.shape(), weights.device())?))
    }

    pub(crate) fn check(&self, weights: &Tensor, input: &Tensor) -> Result<()> {
        let [needed, input_width, _] = self.kernel.sizes();
        if weights.dims1()? < needed || input.dims2()?.1 != input_width {
            bail!("expected {needed} weights and rows of {input_width}, got {weights:?} and {input:?}");
        }
        Ok(())
    }
}

impl CustomOp2 for Network {
    fn name(&self) -> &'static str {
        "unsee-network"
    }

    fn cpu_fwd(
        &self,
        weights: &CpuStorage,
        weights_layout: &Layout,
        input: &CpuStorage,
        input_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (weights, input) = (numbers(weights, weights_layout)?, numbers(input, input_layout)?);
        let output = match (Device::current(), &self.forwards) {
            (Device::Gpu(machine, _), Some(forwards)) => {
                forwards.apply(&*self.kernel, &machine, [weights, input])?
            }
            _ => self.kernel.forward(self.level, weights, input),
        };
        Ok((CpuStorage::F32(output), (input_layout.dim(0)?, self.kernel.sizes()[2]).into()))
    }

    /// Goes forward again, tile by tile, instead of keeping every activation.
    fn bwd(
        &self,
        weights: &Tensor,
        input: &Tensor,
        _output: &Tensor,
        by_output: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let result = read(weights, |weights| {
            read(input, |input| {
                read(by_output, |by| Ok(self.kernel.backward(self.level, weights, input, Upstream::Each(by))))
            })
        })?;
        let like = |numbers, tensor: &Tensor| Tensor::from_vec(numbers, tensor.shape(), tensor.device());
        Ok((Some(like(result.by_weights, weights)?), Some(like(result.by_input, input)?)))
    }
}
