//! A model's weights: one flat vector for the kernels, and named matrices in a file.

use std::collections::{BTreeMap, HashMap};

use candle_core::{Device, Tensor, Var};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use unsee_kernels::{Dense, GroupNorm};

use crate::array::Array;
use crate::error::fail;
use crate::{Result, Rng};

/// One layer's weights, then its biases.
#[derive(Clone)]
struct Slot {
    name: String,
    /// Of the weights. There is a bias for each along the first axis.
    shape: Vec<usize>,
    start: Start,
}

#[derive(Clone, Copy)]
enum Start {
    /// Everything is uniform within this of zero.
    Within(f32),
    /// The weights are ones, and the biases zeros.
    Ones,
}

impl Slot {
    /// The names and shapes of its weights and biases, which are PyTorch's.
    fn parts(&self) -> [(String, Vec<usize>); 2] {
        [
            (format!("{}.weight", self.name), self.shape.clone()),
            (format!("{}.bias", self.name), vec![self.shape[0]]),
        ]
    }

    fn size(&self) -> usize {
        self.shape.iter().product::<usize>() + self.shape[0]
    }
}

/// The layers of a model, as they are declared.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    slots: Vec<Slot>,
    offsets: HashMap<String, usize>,
    weights: usize,
}

impl Layout {
    /// How many weights it has so far.
    pub fn weights(&self) -> usize {
        self.weights
    }

    /// The offset of a slot, which is added unless there is one of its name.
    fn add(&mut self, slot: Slot) -> usize {
        *self.offsets.entry(slot.name.clone()).or_insert_with(|| {
            let offset = self.weights;
            self.weights += slot.size();
            self.slots.push(slot);
            offset
        })
    }

    /// Adds a layer whose weights start uniform within `±gain / √inputs`.
    pub fn dense(&mut self, name: String, inputs: usize, outputs: usize, gain: f64) -> Dense {
        self.linear(name, vec![outputs, inputs], gain)
    }

    /// As `dense`, for a square kernel.
    pub fn convolution(
        &mut self,
        name: String,
        [inputs, outputs]: [usize; 2],
        side: usize,
        gain: f64,
    ) -> Dense {
        self.linear(name, vec![outputs, inputs, side, side], gain)
    }

    fn linear(&mut self, name: String, shape: Vec<usize>, gain: f64) -> Dense {
        let (outputs, inputs) = (shape[0], shape[1..].iter().product::<usize>());
        let start = Start::Within((gain / (inputs.max(1) as f64).sqrt()) as f32);
        Dense { offset: self.add(Slot { name, shape, start }), inputs, outputs }
    }

    pub fn group_norm(
        &mut self,
        name: String,
        channels: usize,
        (groups, epsilon): (usize, f64),
    ) -> GroupNorm {
        GroupNorm {
            offset: self.add(Slot { name, shape: vec![channels], start: Start::Ones }),
            groups,
            epsilon,
        }
    }

    pub fn initialise(self, rng: &mut Rng) -> Result<Weights> {
        let mut numbers = Vec::new();
        for slot in &self.slots {
            numbers.extend((0..slot.size()).map(|index| match slot.start {
                Start::Within(limit) => limit * rng.random_range(-1f32..1.),
                Start::Ones => f32::from(index < slot.size() - slot.shape[0]),
            }));
        }
        self.with(numbers)
    }

    pub fn load(self, named: &BTreeMap<String, Array<f32>>) -> Result<Weights> {
        let mut numbers = Vec::new();
        for (name, shape) in self.slots.iter().flat_map(Slot::parts) {
            match named.get(&name) {
                Some(array) if array.shape == shape => numbers.extend(&array.values),
                _ => fail!(Model, "there is no tensor '{name}' of shape {shape:?}"),
            }
        }
        self.with(numbers)
    }

    fn with(self, numbers: Vec<f32>) -> Result<Weights> {
        Ok(Weights { flat: Var::new(numbers, &Device::Cpu)?, layout: self })
    }
}

pub(crate) struct Weights {
    pub flat: Var,
    layout: Layout,
}

/// A model as a file holds it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stored<Shape> {
    pub shape: Shape,
    pub weights: BTreeMap<String, Array<f32>>,
}

impl Weights {
    /// Replaces the weights from `offset` on by `numbers`.
    pub fn overwrite(&self, offset: usize, numbers: &Tensor) -> Result<()> {
        Ok(self.flat.slice_set(&numbers.detach(), 0, offset)?)
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.layout.weights
    }

    /// Each tensor by its name.
    pub fn named(&self) -> Result<BTreeMap<String, Array<f32>>> {
        let mut numbers = self.flat.to_vec1::<f32>()?.into_iter();
        let named = self.layout.slots.iter().flat_map(Slot::parts).map(|(name, shape)| {
            (name, Array { values: numbers.by_ref().take(shape.iter().product()).collect(), shape })
        });
        Ok(named.collect())
    }

    /// Serialises a model that has these weights.
    pub fn store<S: serde::Serializer>(
        &self,
        shape: impl Serialize,
        to: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        Stored { shape, weights: self.named().map_err(serde::ser::Error::custom)? }.serialize(to)
    }
}

/// Implements serde for a model that has a `shape`, `weights`, and a `build` from those two.
macro_rules! stored_as_shape_and_weights {
    ($model:ty, $shape:ty) => {
        impl serde::Serialize for $model {
            fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                self.weights.store(&self.shape, to)
            }
        }

        impl<'de> serde::Deserialize<'de> for $model {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                let stored = $crate::nn::Stored::<$shape>::deserialize(from)?;
                Self::build(stored.shape, |layout| layout.load(&stored.weights))
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use stored_as_shape_and_weights;
