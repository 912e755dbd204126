//! The coupling layer, and the element-wise layers that are couplings with no passive part.

use unsee_kernels::{Dense, Direction, Graph, Value};

use super::scalar::raw_scale;
use super::{Conditioner, Scalar};
use crate::flow::layer::{Layer, Pass, Site};
use crate::nn::{Layout, Mlp};
use crate::stats::{deviation, mean};

/// Maps the channels after the first `passive`, given those and the context. The mapped ones come out first.
pub(in crate::flow) struct Coupling {
    site: Site,
    passive: usize,
    scalar: Scalar,
    /// How many maps the conditioner describes for a pixel: one for each mapped channel, or one for all.
    maps: usize,
    conditioner: Conditioner,
}

impl Coupling {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        site: Site,
        passive: usize,
        scalar: Scalar,
        hidden: &[usize],
    ) -> Self {
        Self::of_maps(layout, name, site, [passive, site.data.channels - passive], scalar, hidden)
    }

    /// One map for all channels.
    pub fn shared(layout: &mut Layout, name: &str, site: Site, scalar: Scalar) -> Self {
        Self::of_maps(layout, name, site, [0, 1], scalar, &[])
    }

    fn of_maps(
        layout: &mut Layout,
        name: &str,
        site: Site,
        [passive, maps]: [usize; 2],
        scalar: Scalar,
        hidden: &[usize],
    ) -> Self {
        let given = site.data.with(passive + site.context.channels);
        let conditioner = Conditioner::new(layout, name, given, hidden, maps * scalar.parameters());
        Self { site, passive, scalar, maps, conditioner }
    }

    /// Its conditioner, if that is given nothing but the context.
    fn of_context(&self) -> Option<&Mlp> {
        match &self.conditioner {
            Conditioner::Dense(mlp) if self.site.gives_only_context(self.passive) => Some(mlp),
            _ => None,
        }
    }

    fn apply(
        &self,
        graph: &mut Graph,
        x: Value,
        [passive, digest]: [Value; 2],
        direction: Direction,
    ) -> [Value; 2] {
        if let Some(mlp) = self.of_context() {
            return self.scalar.apply_after(graph, x, (mlp.last, digest, self.maps), direction);
        }
        let (given, data) = (self.site.with_context(graph, passive, digest), self.site.data);
        let raw = match &self.conditioner {
            Conditioner::Convolutional(net) => graph.convolve(net, given),
            // One set of parameters serves every pixel, and splines cannot take turns with them.
            Conditioner::Dense(mlp)
                if given.width() == 0 && self.maps > 1 && matches!(self.scalar, Scalar::Spline(_)) =>
            {
                let raw = mlp.apply(graph, given);
                data.with(raw.width()).spread(graph, raw)
            }
            Conditioner::Dense(mlp) => {
                let features = mlp.features(graph, given);
                return self.scalar.apply_after(graph, x, (mlp.last, features, self.maps), direction);
            }
        };
        self.scalar.apply(graph, x, (raw, self.maps), direction)
    }
}

impl Layer for Coupling {
    fn to_latent(&self, pass: &mut Pass, x: Value, context: Value) -> Value {
        let (passive, active) = self.site.data.split(&mut pass.graph, x, self.passive);
        let digest = self.digest(&mut pass.graph, context);
        let [image, log_slopes] = self.apply(&mut pass.graph, active, [passive, digest], Direction::Forward);
        pass.add_term(log_slopes);
        self.site.data.join(&mut pass.graph, &[image, passive])
    }

    fn digest(&self, graph: &mut Graph, context: Value) -> Value {
        self.of_context().map_or(context, |mlp| mlp.features(graph, context))
    }

    fn to_data(&self, Pass { graph, .. }: &mut Pass, latent: Value, digest: Value) -> Value {
        let data = self.site.data;
        let (image, passive) = data.split(graph, latent, data.channels - self.passive);
        let [active, _] = self.apply(graph, image, [passive, digest], Direction::Inverse);
        data.join(graph, &[passive, active])
    }
}

/// A shift and a scale for each channel, which start by standardising it (Kingma and Dhariwal 2018).
pub(in crate::flow) struct ActNorm(Coupling);

impl ActNorm {
    pub fn new(layout: &mut Layout, name: &str, site: Site) -> Self {
        Self(Coupling::new(layout, name, site, 0, Scalar::Affine, &[]))
    }

    /// Sets the biases of an ActNorm's layer, given what it gets for some rows. A constant keeps its scale.
    pub fn start(layer: Dense, pixels: &[f32], weights: &mut [f32]) {
        let (channels, biases) = (layer.outputs / 2, &mut weights[layer.bias_offset()..]);
        for channel in 0..channels {
            let values = pixels[channel..].iter().step_by(channels).map(|&value| f64::from(value));
            let values: Vec<_> = values.filter(|value| value.is_finite()).collect();
            if deviation(&values) > 0. {
                biases[channel] = mean(&values) as f32;
                biases[channels + channel] = raw_scale(deviation(&values)) as f32;
            }
        }
    }
}

impl Layer for ActNorm {
    fn to_latent(&self, pass: &mut Pass, x: Value, context: Value) -> Value {
        if let Conditioner::Dense(mlp) = &self.0.conditioner {
            pass.act_norms.push((mlp.last, x));
        }
        self.0.to_latent(pass, x, context)
    }

    fn digest(&self, graph: &mut Graph, context: Value) -> Value {
        self.0.digest(graph, context)
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, digest: Value) -> Value {
        self.0.to_data(pass, latent, digest)
    }
}
