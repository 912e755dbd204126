//! The masked autoregressive layer (Germain et al. 2015; Papamakarios et al. 2017).
//!
//! A unit's *degree* is how many of the mapped channels it may depend on. Units are sorted by degree, so each
//! sees a prefix of the layer before. Inverting then computes every unit once, as soon as its inputs are
//! known, instead of running the whole network for each channel.

use std::ops::Range;

use unsee_kernels::{Add, Dense, Direction, Graph, HardSwish, Mask, Value};

use super::Scalar;
use crate::flow::chain::Difference;
use crate::flow::layer::{Layer, Pass, Site};
use crate::nn::{Layout, Mlp};

/// Maps each channel after the first `passive`, given the channels before it and the context. The mapped
/// ones come out first. In an image, a pixel sees the passive channels and the context of the 3×3 around it.
pub(in crate::flow) struct Autoregressive {
    site: Site,
    passive: usize,
    scalar: Scalar,
    mlp: Mlp,
    /// The degrees of each layer's outputs, and its mask.
    layers: Vec<(Vec<usize>, Dense, Mask)>,
}

fn of_degree(degrees: &[usize], degree: usize) -> Range<usize> {
    degrees.partition_point(|&own| own < degree)..degrees.partition_point(|&own| own <= degree)
}

impl Autoregressive {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        site: Site,
        passive: usize,
        scalar: Scalar,
        hidden: &[usize],
    ) -> Self {
        let (count, parameters) = (site.data.channels - passive, scalar.parameters());
        let given = (passive + site.context.channels) * if site.data.pixels() > 1 { 9 } else { 1 };
        let mlp = Mlp::new(layout, name, given + count, hidden, count * parameters);
        // With nothing given, a unit of degree 0 would be a constant.
        let least = usize::from(given == 0 && count > 1);
        let mut before: Vec<_> = std::iter::repeat_n(0, given).chain(1..=count).collect();
        let layers = mlp.layers().enumerate().map(|(index, layer)| {
            let least = if index < hidden.len() { least } else { 0 };
            let degrees = (0..layer.outputs).map(|unit| least + unit * (count - least) / layer.outputs);
            let degrees: Vec<_> = degrees.collect();
            let mask = Mask::new(layer, degrees.iter().map(|&degree| 0..of_degree(&before, degree).end));
            before.clone_from(&degrees);
            (degrees, layer, mask)
        });
        Self { site, passive, scalar, layers: layers.collect(), mlp }
    }

    fn given(&self, graph: &mut Graph, passive: Value, context: Value) -> Value {
        let (given, data) = (self.site.with_context(graph, passive, context), self.site.data);
        match data.pixels() {
            1 => given,
            pixels => data.with(given.width() / pixels).surroundings(graph, given),
        }
    }

    /// What is `given` adds this to the first layer's sums.
    fn given_sums(&self, graph: &mut Graph, given: Value) -> Value {
        if given.width() == 0 {
            return given;
        }
        let (first, width) = (self.layers[0].1, given.width() / self.site.data.pixels());
        let [sums, biases] = [(0..width, given), (0..0, given.part(0..0))]
            .map(|(inputs, x)| graph.dense_part(first, [0..first.outputs, inputs], x));
        graph.map(Difference, [sums, biases])[0]
    }

    fn invert_pixel(&self, graph: &mut Graph, image: Value, given_sums: Value) -> Value {
        let (x, given) = (graph.reserve(image.width()), self.layers[0].1.inputs - image.width());
        let hidden: Vec<_> =
            self.layers[1..].iter().map(|(_, layer, _)| graph.reserve(layer.inputs)).collect();
        for degree in 0..image.width() {
            for (index, (degrees, layer, mask)) in self.layers.iter().enumerate() {
                let outputs = of_degree(degrees, degree);
                if outputs.is_empty() {
                    continue;
                }
                let (units, first) = index.checked_sub(1).map_or((x, given), |before| (hidden[before], 0));
                let seen = mask.seen_by(&outputs).end.max(first);
                let mut sums =
                    graph.dense_part(*layer, [outputs.clone(), first..seen], units.part(0..seen - first));
                if first > 0 {
                    [sums] = graph.map(Add, [sums, given_sums.part(outputs.clone())]);
                }
                let own = degree..degree + 1;
                let (part, value) = match hidden.get(index) {
                    Some(next) => (next.part(outputs), graph.map(HardSwish, [sums])[0]),
                    None => (
                        x.part(own.clone()),
                        self.scalar.apply(graph, image.part(own), (sums, 1), Direction::Inverse)[0],
                    ),
                };
                graph.fill(part, value);
            }
        }
        x
    }
}

impl Layer for Autoregressive {
    fn to_latent(&self, pass: &mut Pass, x: Value, context: Value) -> Value {
        let (graph, data) = (&mut pass.graph, self.site.data);
        self.layers.iter().for_each(|(.., mask)| graph.mask(mask));
        let (passive, active) = data.split(graph, x, self.passive);
        let given = self.given(graph, passive, context);
        let input = data.join(graph, &[given, active]);
        let features = self.mlp.features(graph, input);
        let [image, log_slopes] =
            self.scalar.apply_after(graph, active, (self.mlp.last, features, 1), Direction::Forward);
        pass.add_term(log_slopes);
        data.join(&mut pass.graph, &[image, passive])
    }

    fn digest(&self, graph: &mut Graph, context: Value) -> Value {
        if self.site.gives_only_context(self.passive) { self.given_sums(graph, context) } else { context }
    }

    fn to_data(&self, Pass { graph, .. }: &mut Pass, latent: Value, digest: Value) -> Value {
        let data = self.site.data;
        let (image, passive) = data.split(graph, latent, data.channels - self.passive);
        let given_sums = if self.site.gives_only_context(self.passive) {
            digest
        } else {
            let given = self.given(graph, passive, digest);
            self.given_sums(graph, given)
        };
        let active = data.each_pixel(graph, [image, given_sums], |graph, [image, sums]| {
            self.invert_pixel(graph, image, sums)
        });
        data.join(graph, &[passive, active])
    }
}
