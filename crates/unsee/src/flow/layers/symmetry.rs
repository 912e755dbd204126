//! SurVAE's layers that drop a discrete choice (Nielsen et al. 2020): a sign, an order, or the place of a
//! maximum. Each choice is equally likely on the way back, where standard normal keys make it.
//!
//! What remains is positive: a size or a gap. It is stretched over the whole line, or later layers would
//! put mass where no row can be, and the density would not sum to one.

use statrs::function::factorial::ln_factorial;
use unsee_kernels::{Graph, Value, formula};

use crate::flow::extent::Extent;
use crate::flow::layer::{Layer, Pass};

/// A tie is taken as a gap of this size, whose logarithm is finite.
const TIE: f64 = 1e-7;

formula! {
    /// The logarithm of `|high - low|` below one, and a straight line above.
    Stretch: 2 -> 2 = |high, low| {
        let (gap, one) = ((high - low).at_least(low - high).at_least(low.constant(TIE)), low.constant(1.));
        let log = gap.at_most(one).ln();
        [log + gap.at_least(one) + -1., -log]
    }
}

formula! {
    /// `start` plus the gap that was stretched to `z`, or minus it where `key` is negative.
    Step: 3 -> 1 = |start, z, key| {
        let zero = z.constant(0.);
        let gap = z.at_most(zero).exp() + z.at_least(zero);
        [start + key.if_below(zero, -gap, gap)]
    }
}

formula! {
    /// Two keys in rising order, and their values.
    Order: 4 -> 4 = |a, b, of_a, of_b| {
        [b.if_below(a, b, a), b.if_below(a, a, b), b.if_below(a, of_b, of_a), b.if_below(a, of_a, of_b)]
    }
}

formula!(IfBelow: 4 -> 1 = |x, limit, then, otherwise| [x.if_below(limit, then, otherwise)]);

fn stretched(pass: &mut Pass, high: Value, low: Value) -> Value {
    let [z, log_slopes] = pass.graph.map(Stretch, [high, low]);
    pass.add_term(log_slopes);
    z
}

/// For each `k` below `count`, every `count`-th number of `x` from the `k`-th on.
fn dealt(graph: &mut Graph, x: Value, count: usize) -> Vec<Value> {
    (0..count).map(|k| Extent::vector(count).pick(graph, x, [k])).collect()
}

/// The numbers from 0, each as wide as `like`.
fn counting(graph: &mut Graph, count: usize, like: Value) -> Vec<Value> {
    (0..count).map(|k| graph.constant(&vec![k as f64; like.width()])).collect()
}

pub(in crate::flow) struct Abs(pub Extent);

impl Layer for Abs {
    fn drops(&self) -> usize {
        self.0.size()
    }

    fn to_latent(&self, pass: &mut Pass, x: Value, _: Value) -> Value {
        pass.add_constant(-(x.width() as f64) * 2f64.ln());
        pass.ledger.dropped.push(x);
        let zero = pass.graph.constant(&[0.]);
        stretched(pass, x, zero)
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, _: Value) -> Value {
        let (zero, keys) = (pass.graph.constant(&[0.]), pass.draw(latent.width()));
        pass.graph.map(Step, [zero, latent, keys])[0]
    }
}

/// Gives the least channel of each pixel, then the gaps up to each next one.
pub(in crate::flow) struct Sort(pub Extent);

/// Insertion sort, as a fixed network of comparisons.
fn sort_by_keys(graph: &mut Graph, keys: &mut [Value], values: &mut [Value]) {
    for high in (1..keys.len()).flat_map(|last| (1..=last).rev()) {
        let low = high - 1;
        [keys[low], keys[high], values[low], values[high]] =
            graph.map(Order, [keys[low], keys[high], values[low], values[high]]);
    }
}

impl Layer for Sort {
    fn drops(&self) -> usize {
        self.0.size()
    }

    fn to_latent(&self, pass: &mut Pass, x: Value, _: Value) -> Value {
        let (graph, count) = (&mut pass.graph, self.0.channels);
        let mut items = dealt(graph, x, count);
        let mut places = counting(graph, count, items[0]);
        sort_by_keys(graph, &mut items, &mut places);
        pass.ledger.dropped.push(self.0.join(graph, &places));
        pass.add_constant(-(self.0.pixels() as f64) * ln_factorial(count as u64));
        let gaps = items.windows(2).map(|pair| stretched(pass, pair[1], pair[0]));
        let parts: Vec<_> = std::iter::once(items[0]).chain(gaps).collect();
        self.0.join(&mut pass.graph, &parts)
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, _: Value) -> Value {
        let (keys, graph) = (pass.draw(latent.width()), &mut pass.graph);
        let [mut keys, mut items] = [keys, latent].map(|x| dealt(graph, x, self.0.channels));
        let up = graph.constant(&[1.]);
        for k in 1..items.len() {
            [items[k]] = graph.map(Step, [items[k - 1], items[k], up]);
        }
        sort_by_keys(graph, &mut keys, &mut items);
        self.0.join(graph, &items)
    }
}

/// Gives the maximum of each `size` channels in a row, then the gaps down to the others. A funnel drops those.
pub(in crate::flow) struct Max {
    pub data: Extent,
    pub size: usize,
}

/// The greatest of the items, and which it is.
fn greatest(graph: &mut Graph, items: &[Value], places: &[Value]) -> [Value; 2] {
    (1..items.len()).fold([items[0], places[0]], |[best, place], k| {
        let [_, best, _, place] = graph.map(Order, [best, items[k], place, places[k]]);
        [best, place]
    })
}

impl Layer for Max {
    fn drops(&self) -> usize {
        self.data.size()
    }

    fn to_latent(&self, pass: &mut Pass, x: Value, _: Value) -> Value {
        let items = dealt(&mut pass.graph, x, self.size);
        let places = counting(&mut pass.graph, self.size, items[0]);
        let [best, place] = greatest(&mut pass.graph, &items, &places);
        pass.ledger.dropped.push(x);
        pass.add_constant(-(best.width() as f64) * (self.size as f64).ln());
        let gaps = (1..self.size).map(|k| {
            let [other] = pass.graph.map(IfBelow, [place, places[k], items[k], items[k - 1]]);
            stretched(pass, best, other)
        });
        let parts: Vec<_> = std::iter::once(best).chain(gaps).collect();
        self.data.join(&mut pass.graph, &parts)
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, _: Value) -> Value {
        let (keys, graph, groups) =
            (pass.draw(latent.width()), &mut pass.graph, self.data.channels / self.size);
        let mut parts: Vec<_> =
            (0..self.size).map(|k| self.data.pick(graph, latent, k * groups..(k + 1) * groups)).collect();
        let (keys, places) = (dealt(graph, keys, self.size), counting(graph, self.size, parts[0]));
        let ([_, place], best, down) = (greatest(graph, &keys, &places), parts[0], graph.constant(&[-1.]));
        parts[1..].iter_mut().for_each(|part| [*part] = graph.map(Step, [best, *part, down]));
        let items = (0..self.size).map(|k| {
            let [from_here] = graph.map(IfBelow, [place, places[k], parts[k], best]);
            graph.map(IfBelow, [places[k], place, parts[(k + 1) % self.size], from_here])[0]
        });
        let items: Vec<_> = items.collect();
        graph.interleave(&items, best.width())
    }
}
