//! Which flow a density gets, and how it is trained: by default, for images, or as the user describes.

use super::{Density, Model, Settings};
use crate::columns::{Columns, Pixels};
use crate::error::fail;
use crate::flow::{Coordinates, Description, Flow, FlowShape, LayerShape, Map};
use crate::nn::Schedule;
use crate::{Error, Result, Rng};

const MOST_VALUES: usize = 128 * 128 * 3;

pub(super) struct Architecture<'a> {
    description: Option<&'a Description>,
    base: Option<Density>,
    pub image: Option<Pixels>,
    steps: Option<usize>,
    /// Whether the known factors nearly decide the rows, as the truth does what a detector sees.
    is_response: bool,
}

impl<'a> Architecture<'a> {
    pub fn new(settings: &'a Settings, columns: &Columns) -> Result<Self> {
        let description = settings.flow.as_ref();
        let base = description.and_then(|description| description.base.as_ref()).map(|path| {
            let density = Model::load(path)?.into_density().map_err(|error| error.in_file(path))?;
            density.as_base().map_err(|error| error.in_file(path))?;
            Ok::<_, Error>(density)
        });
        let this = Self {
            description,
            base: base.transpose()?,
            image: columns.image(),
            steps: settings.steps,
            is_response: false,
        };
        let Schedule { batch, learning_rate, .. } = this.schedule(0);
        if !(1..=1 << 16).contains(&batch) || !(f64::MIN_POSITIVE..=1.).contains(&learning_rate) {
            fail!(
                Setting,
                "a flow's batch must be from 1 to 65536, and its learning_rate above 0 and at most 1"
            );
        }
        if let Some(image) = this.image.filter(|image| image.shape().values() > MOST_VALUES) {
            fail!(
                Table,
                "images of {} are over a density's limit of 128×128×3; use `discover`, or `fit autoencoder` and `encode`",
                image.shape()
            );
        }
        let dequantises = description
            .iter()
            .flat_map(|own| &own.layers)
            .any(|layer| matches!(layer, LayerShape::Dequantise { .. }));
        if dequantises && !this.is_raw() {
            fail!(Setting, "`dequantise` takes whole numbers as they are; give the flow `coordinates: raw`");
        }
        if this.is_raw() && (columns.known.flags > 0 || columns.levels().iter().any(Option::is_some)) {
            fail!(
                Table,
                "raw coordinates take only numbers without gaps; leave categories and columns with gaps out of \
                 --features, or take `coordinates: raw` out of the flow"
            );
        }
        Ok(this)
    }

    pub fn for_response(self) -> Self {
        Self { is_response: true, ..self }
    }

    fn asks_for_raw(&self) -> bool {
        self.description.is_some_and(|description| description.coordinates == Coordinates::Raw)
    }

    pub fn is_described(&self) -> bool {
        self.description.is_some()
    }

    /// Whether every column goes to the flow, in its own place and not normalised.
    pub fn is_raw(&self) -> bool {
        self.asks_for_raw() || self.image.is_some()
    }

    /// An ActNorm of raw columns is done in double precision, and so at any scale.
    pub fn standardises(&self) -> bool {
        let first = self.description.and_then(|description| description.layers.first());
        (!self.asks_for_raw() || first == Some(&LayerShape::ActNorm))
            && self.image.is_none_or(|image| image.levels().is_none())
    }

    pub fn schedule(&self, rows: usize) -> Schedule {
        let (batch, epochs, most) = match self.image {
            Some(_) => (64, 2, 2000),
            None => (512, if self.is_response { 100 } else { 45 }, 20_000),
        };
        let batch = self.description.and_then(|description| description.batch).unwrap_or(batch);
        let rate =
            if self.description.is_some() || self.image.is_some() || self.is_response { 5e-3 } else { 1e-2 };
        Schedule {
            steps: self.steps.unwrap_or((rows * epochs / batch.max(1)).clamp(400, most)),
            batch,
            learning_rate: self.description.and_then(|description| description.learning_rate).unwrap_or(rate),
            weight_decay: 0.1,
        }
    }

    /// An untrained flow of so many `features`, of which only the first `kept` are not nearly null.
    pub fn flow(&self, [features, kept]: [usize; 2], context: usize, rng: &mut Rng) -> Result<Flow> {
        let described = self.description.map(|description| description.layers.clone());
        let layers = match self.image {
            Some(image) => after_pixels(image, described.unwrap_or_else(|| image_layers(image))),
            None if self.is_response => described.unwrap_or_else(response_layers),
            None => described.unwrap_or_else(|| table_layers(features, kept, context)),
        };
        let shape = FlowShape { features, context, layers };
        match &self.base {
            Some(base) => Flow::with_base(shape, base.as_base()?, rng),
            None => Flow::new(shape, rng),
        }
    }
}

/// The nearly null directions leave first, through a linear funnel. The rest go through couplings, a funnel
/// to half their number, and more couplings.
fn table_layers(features: usize, kept: usize, context: usize) -> Vec<LayerShape> {
    let (hidden, bins) = ([64, 64], 5);
    let funnel = |kept| LayerShape::Funnel { kept, decoder: vec![LayerShape::gaussian(&hidden)] };
    let mut layers = Vec::new();
    layers.extend((kept < features).then(|| funnel(kept)));
    layers.extend((context > 0).then(|| LayerShape::gaussian(&hidden)));
    layers.extend(LayerShape::spline_couplings(6, kept, &hidden, bins));
    if kept >= 4 {
        layers.push(funnel(kept / 2));
        layers.extend(LayerShape::spline_couplings(2, kept / 2, &hidden, bins));
    }
    layers
}

/// A shift and a scale take out most of what the context decides, and autoregressive splines shape the rest.
fn response_layers() -> Vec<LayerShape> {
    let spline = LayerShape::Autoregressive { map: Map::spline(8), hidden: vec![64; 2] };
    vec![
        LayerShape::gaussian(&[64; 2]),
        LayerShape::Repeat { times: 4, layers: vec![spline, LayerShape::Reverse] },
    ]
}

/// Convolutional funnels halve the image until its shorter side is below eight, and couplings take the rest.
/// Large levels get a lighter decoder.
fn image_layers(image: Pixels) -> Vec<LayerShape> {
    use LayerShape::*;
    let (mut sides, map) = ([image.shape().height, image.shape().width], Map::Spline { bins: 4, bound: 4. });
    let mut layers = vec![ActNorm, Lu];
    while sides[0].min(sides[1]) >= 8 {
        sides = sides.map(|side| side.div_ceil(2));
        let hidden = if sides[0] * sides[1] > 256 { vec![16] } else { vec![32; 3] };
        let decoder = vec![LayerShape::gaussian(&hidden), Lu, Couplings { count: 2, map, hidden }];
        layers.extend([Pad, ConvolutionalFunnel { decoder }, ActNorm]);
    }
    layers.extend([Flatten, Couplings { count: 4, map, hidden: vec![64; 2] }]);
    layers
}

/// `layers` on an image. Whole pixels would have an endless density, so they are always dequantised.
fn after_pixels(image: Pixels, layers: Vec<LayerShape>) -> Vec<LayerShape> {
    let mut before = vec![LayerShape::Image { height: image.shape().height, width: image.shape().width }];
    if let Some(levels) =
        image.levels().filter(|_| !matches!(layers.first(), Some(LayerShape::Dequantise { .. })))
    {
        before.extend([LayerShape::Dequantise { levels, encoder: Vec::new() }, LayerShape::Logit]);
    }
    [before, layers].concat()
}
