//! From the description of a flow to its layers, refusing what does not fit.

use std::ops::Range;

use unsee_kernels::{Direction, Spline};

use super::chain::Chain;
use super::extent::Extent;
use super::layer::{Layer, Site};
use super::layers::*;
use super::{FlowShape, LayerShape, Map};
use crate::error::fail;
use crate::nn::Layout;
use crate::{Error, Result};

const MAX_LAYERS: usize = 2000;
const MAX_NESTING: usize = 16;
/// The most units in a hidden layer, columns that a layer adds, or levels.
const MAX_WIDTH: usize = 1 << 16;
const MAX_WEIGHTS: usize = 1 << 28;
/// About the most numbers that a flow may compute for one row. Each costs a thread 512 bytes in training.
const MAX_NUMBERS: usize = 1 << 23;
/// Sorting costs the square of this.
const MAX_SORTED: usize = 64;

/// What the chains of one flow share.
#[derive(Default)]
pub(super) struct Plan {
    pub layout: Layout,
    /// The weights of the base, if there is one.
    frozen: Option<Range<usize>>,
    layers: usize,
    numbers: usize,
    nesting: usize,
    /// Whether any layer has changed the row yet.
    has_begun: bool,
}

impl Plan {
    pub fn of(shape: &FlowShape) -> Result<(Self, Chain)> {
        if shape.features == 0 {
            fail!(Setting, "a flow needs at least one feature");
        }
        let mut plan = Self::default();
        let chain = plan.chain("layers", Site::of(shape), &shape.layers)?;
        if plan.frozen.as_ref().is_some_and(|frozen| frozen.end < plan.layout.weights()) {
            fail!(Setting, "the base must be the last layer");
        }
        Ok((plan, chain))
    }

    pub fn has_base(&self) -> bool {
        self.frozen.is_some()
    }

    /// How many weights come before the base's.
    pub fn free_weights(&self) -> usize {
        self.frozen.as_ref().map_or(self.layout.weights(), |frozen| frozen.start)
    }

    pub fn chain(&mut self, name: &str, site: Site, shapes: &[LayerShape]) -> Result<Chain> {
        let mut builder = Builder { plan: self, site, kind: "", layers: Vec::new() };
        builder.add_all(name, shapes)?;
        Ok(Chain { layers: builder.layers, latent: builder.site.data })
    }
}

/// One chain under construction.
struct Builder<'a> {
    plan: &'a mut Plan,
    /// Where the next layer will stand.
    site: Site,
    /// What users call that layer.
    kind: &'static str,
    layers: Vec<Box<dyn Layer>>,
}

impl Builder<'_> {
    fn add_all(&mut self, name: &str, shapes: &[LayerShape]) -> Result<()> {
        self.plan.nesting += 1;
        for (index, shape) in shapes.iter().enumerate() {
            self.plan.layers += 1;
            let outer = std::mem::replace(&mut self.kind, shape.kind());
            self.add(&format!("{name}.{index}"), shape)?;
            self.kind = outer;
            self.plan.has_begun |= !matches!(shape, LayerShape::Image { .. });
            self.check_size()?;
        }
        self.plan.nesting -= 1;
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        let Plan { layout, layers, numbers, nesting, .. } = &*self.plan;
        let limits = [
            (*layers, MAX_LAYERS, "layers"),
            (*nesting, MAX_NESTING, "levels of layers within layers"),
            (layout.weights(), MAX_WEIGHTS, "weights"),
            (*numbers, MAX_NUMBERS, "numbers to compute for each row"),
        ];
        match limits.into_iter().find(|(count, limit, _)| count > limit) {
            Some((_, limit, what)) => fail!(
                Setting,
                "the flow has over {limit} {what}; use fewer or smaller layers, or smaller rows"
            ),
            None => Ok(()),
        }
    }

    fn push(&mut self, layer: impl Layer + 'static) {
        self.plan.numbers += 4 * self.site.data.size() + self.site.data.pixels() * self.site.context.channels;
        self.site.data = layer.latent(self.site.data);
        self.layers.push(Box::new(layer));
    }

    /// An error unless the layer `name` has what it `needs`.
    fn require(&self, name: &str, holds: bool, needs: &str) -> Result<()> {
        let error = || {
            Error::Setting(format!(
                "{name} ({}) is not a valid layer for {}: it needs {needs}",
                self.kind, self.site.data
            ))
        };
        holds.then_some(()).ok_or_else(error)
    }

    fn add(&mut self, name: &str, shape: &LayerShape) -> Result<()> {
        use LayerShape as Shape;
        self.check_size()?;
        let (site, data, channels) = (self.site, self.site.data, self.site.data.channels);
        match *shape {
            Shape::Spline { passive, ref hidden, bins, bound } => {
                self.coupling(name, passive, Map::Spline { bins, bound }, hidden)?
            }
            Shape::Affine { passive, ref hidden } => self.coupling(name, passive, Map::Affine, hidden)?,
            Shape::Couplings { count, map, ref hidden } => {
                self.add_all(name, &Shape::couplings(count.min(MAX_LAYERS), channels, map, hidden))?
            }
            Shape::Autoregressive { map, ref hidden } => self.autoregressive(name, 0, map, hidden)?,
            Shape::Activation { bins, bound } => {
                let scalar = self.scalar(name, Map::Spline { bins, bound }, 1, &[])?;
                let layer = Coupling::shared(&mut self.plan.layout, name, site, scalar);
                self.push(layer);
            }
            Shape::ActNorm => {
                let layer = ActNorm::new(&mut self.plan.layout, name, site);
                self.push(layer);
            }
            Shape::Lu => self.linear(name, channels),
            Shape::Plu => self.plu(name, channels),
            Shape::Logit => self.push(Logit),

            Shape::Permutation(ref order) => {
                let mut sorted = order.clone();
                sorted.sort_unstable();
                self.require(name, sorted.into_iter().eq(0..channels), "each column once, counting from 0")?;
                self.push(Rearrangement::permute(data, order));
            }
            Shape::Reverse => {
                self.push(Rearrangement::permute(data, &(0..channels).rev().collect::<Vec<_>>()))
            }
            Shape::Shuffle => self.push(Rearrangement::shuffle(data, self.layers.len())),
            Shape::Image { height, width } => {
                let pixels = height.saturating_mul(width);
                self.require(
                    name,
                    data.size().is_multiple_of(pixels),
                    "a height × width that divides their number",
                )?;
                self.regrid(
                    name,
                    Rearrangement::reshape(Extent { height, width, channels: data.size() / pixels }),
                )?;
            }
            Shape::Flatten => self.regrid(name, Rearrangement::reshape(Extent::vector(data.size())))?,
            Shape::Squeeze => self.squeeze(name)?,
            Shape::Unsqueeze => {
                self.require(name, channels.is_multiple_of(4), "a multiple of four channels")?;
                self.regrid(name, Rearrangement::unsqueeze(data))?;
            }
            Shape::Pad => self.regrid(name, Rearrangement::pad(data))?,

            Shape::Funnel { kept, ref decoder } => self.funnel(name, kept, decoder)?,
            Shape::CouplingFunnel { kept, map, ref hidden, ref decoder } => {
                self.coupling(name, self.dropped(name, kept)?, map, hidden)?;
                self.funnel(name, kept, decoder)?;
            }
            Shape::AutoregressiveFunnel { kept, map, ref hidden, ref decoder } => {
                self.autoregressive(name, self.dropped(name, kept)?, map, hidden)?;
                self.funnel(name, kept, decoder)?;
            }
            Shape::LinearFunnel { kept, ref decoder } => {
                self.dropped(name, kept)?;
                self.plu(name, kept);
                self.funnel(name, kept, decoder)?;
            }
            Shape::ConvolutionalFunnel { ref decoder } => {
                self.squeeze(name)?;
                // The bottom-right pixel's channels come first, and are the kernel's invertible part.
                let mut order: Vec<_> = (0..4 * channels).collect();
                order.sort_by_key(|channel| channel % 4 != 3);
                self.push(Rearrangement::permute(self.site.data, &order));
                self.linear(name, channels);
                self.funnel(name, channels, decoder)?;
            }

            Shape::Augment { added, ref encoder } => {
                self.augment(name, added, encoder).map(|layer| self.push(layer))?
            }
            Shape::WideningFunnel { added, ref encoder } => {
                self.augment(name, added, encoder).map(|layer| self.push(layer))?;
                self.plu(name, added + channels);
            }
            Shape::Vae { latent, ref encoder, ref decoder } => {
                self.augment(name, latent, encoder).map(|layer| self.push(layer))?;
                self.funnel(name, latent, decoder)?;
            }
            Shape::Dequantise { levels, ref encoder } => {
                self.require(name, !self.plan.has_begun && self.plan.nesting == 1, "to be the first layer")?;
                self.require(name, (1..=MAX_WIDTH).contains(&levels), &format!("1 to {MAX_WIDTH} levels"))?;
                self.augment(name, channels, encoder).map(|noise| self.push(Dequantise { levels, noise }))?;
            }
            Shape::Abs => self.push(Abs(data)),
            Shape::Sort => {
                self.require(name, channels <= MAX_SORTED, &format!("at most {MAX_SORTED} columns"))?;
                self.plan.numbers += 2 * channels * data.size();
                self.push(Sort(data));
            }
            Shape::Max { size, ref decoder } => {
                self.require(
                    name,
                    size > 1 && channels.is_multiple_of(size),
                    "a size above 1 that divides the columns",
                )?;
                self.push(Max { data, size });
                self.funnel(name, channels / size, decoder)?;
            }

            Shape::Repeat { times, ref layers } => {
                self.require(name, times <= MAX_LAYERS, &format!("at most {MAX_LAYERS} times"))?;
                (0..times).try_for_each(|time| self.add_all(&format!("{name}.{time}"), layers))?
            }
            Shape::Unconditional(ref layers) => self.inline(name, site.context.with(0), layers)?,
            Shape::Base(ref layers) => {
                self.regrid(name, Rearrangement::reshape(Extent::vector(data.size())))?;
                let first = self.plan.layout.weights();
                self.inline(name, site.context, layers)?;
                self.plan.frozen = Some(first..self.plan.layout.weights());
            }
        }
        Ok(())
    }

    /// Adds layers with this context, and with the shuffles that they would have in a flow of their own.
    fn inline(&mut self, name: &str, context: Extent, shapes: &[LayerShape]) -> Result<()> {
        let chain = self.plan.chain(name, Site { context, ..self.site }, shapes)?;
        self.layers.extend(chain.layers);
        self.site.data = chain.latent;
        Ok(())
    }

    /// The map of a layer whose network has these `hidden` widths and describes `maps` of them for a pixel.
    fn scalar(&mut self, name: &str, map: Map, maps: usize, hidden: &[usize]) -> Result<Scalar> {
        let fits = hidden.len() <= 64 && hidden.iter().all(|width| (1..=MAX_WIDTH).contains(width));
        self.require(name, fits, &format!("at most 64 hidden layers, of 1 to {MAX_WIDTH} units"))?;
        let scalar = match map {
            Map::Affine => Scalar::Affine,
            Map::Spline { bins, bound } => {
                self.require(
                    name,
                    (1..1000).contains(&bins) && (1e-3..=1e6).contains(&bound),
                    "1 to 999 bins, and a bound from 0.001 to a million",
                )?;
                Scalar::Spline(Spline { bins, bound, direction: Direction::Forward })
            }
        };
        // A convolution keeps whole vectors of channels, and no gradients.
        let units: usize = hidden.iter().map(|width| width.next_multiple_of(16)).sum();
        self.plan.numbers += self.site.data.pixels() * (maps * scalar.parameters() + units / 2);
        self.check_size().map(|()| scalar)
    }

    fn coupling(&mut self, name: &str, passive: usize, map: Map, hidden: &[usize]) -> Result<()> {
        let channels = self.site.data.channels;
        self.require(name, passive < channels, "at least one column that is not passive")?;
        let scalar = self.scalar(name, map, channels - passive, hidden)?;
        let layer = Coupling::new(&mut self.plan.layout, name, self.site, passive, scalar, hidden);
        self.push(layer);
        Ok(())
    }

    fn autoregressive(&mut self, name: &str, passive: usize, map: Map, hidden: &[usize]) -> Result<()> {
        let (pixels, given) = (self.site.data.pixels(), passive + self.site.context.channels);
        if pixels > 1 {
            self.plan.numbers +=
                pixels * 2 * (9 * given + hidden.iter().map(|&width| width.min(MAX_WIDTH)).sum::<usize>());
        }
        let scalar = self.scalar(name, map, self.site.data.channels - passive, hidden)?;
        let layer = Autoregressive::new(&mut self.plan.layout, name, self.site, passive, scalar, hidden);
        self.push(layer);
        Ok(())
    }

    fn linear(&mut self, name: &str, mapped: usize) {
        let layer = Linear::new(&mut self.plan.layout, name, self.site, mapped);
        self.push(layer);
    }

    fn plu(&mut self, name: &str, mapped: usize) {
        self.push(Rearrangement::shuffle(self.site.data, self.layers.len()));
        self.linear(name, mapped);
    }

    /// Adds a layer that moves numbers between pixels.
    fn regrid(&mut self, name: &str, layer: Rearrangement) -> Result<()> {
        let holds = self.site.context.pixels() == 1;
        self.require(
            name,
            holds,
            "to stand outside an image's decoder or encoder, whose pixels each have a context",
        )?;
        self.push(layer);
        Ok(())
    }

    fn squeeze(&mut self, name: &str) -> Result<()> {
        let data = self.site.data;
        let is_even = data.height.is_multiple_of(2) && data.width.is_multiple_of(2);
        self.require(name, is_even, "an image with even sides; put `image` or `pad` before it")?;
        self.regrid(name, Rearrangement::squeeze(data))
    }

    /// How many channels a funnel drops.
    fn dropped(&self, name: &str, kept: usize) -> Result<usize> {
        let channels = self.site.data.channels;
        self.require(
            name,
            (1..channels).contains(&kept),
            "to keep at least one column, and to drop at least one",
        )?;
        Ok(channels - kept)
    }

    fn funnel(&mut self, name: &str, kept: usize, decoder: &[LayerShape]) -> Result<()> {
        let site = self.site;
        let decoder = self.plan.chain(
            &format!("{name}.decoder"),
            site.inner(self.dropped(name, kept)?, kept),
            decoder,
        )?;
        self.push(Funnel { site, kept, decoder });
        Ok(())
    }

    fn augment(&mut self, name: &str, added: usize, encoder: &[LayerShape]) -> Result<Augment> {
        self.require(name, (1..=MAX_WIDTH).contains(&added), &format!("to add 1 to {MAX_WIDTH} columns"))?;
        let site = self.site;
        self.plan.numbers += added * site.data.pixels();
        self.check_size()?;
        let encoder =
            self.plan.chain(&format!("{name}.encoder"), site.inner(added, site.data.channels), encoder)?;
        self.require(name, encoder.draws() == 0, "an encoder whose density is exact")?;
        Ok(Augment { site, added, encoder })
    }
}
