//! Every operation on images, by the checks of the operations on vectors.

use candle_core::Result;

use crate::ops::tests::{check, check_network};
use crate::{Add, Conv, Dense, Graph, GroupNorm, HardSwish, Identity, Image, ImageGraph, ImageNet, Silu};

/// Hands out weights, from beyond those that the norms use.
struct Kernels(usize);

impl Kernels {
    fn conv(&mut self, x: Image, outputs: usize, side: usize) -> Conv {
        let kernel = Dense { offset: 200 + self.0, inputs: x.channels() * side * side, outputs };
        self.0 += kernel.weights();
        Conv::same(kernel, side)
    }
}

fn norm(offset: usize, groups: usize) -> Option<GroupNorm> {
    Some(GroupNorm { offset, groups, epsilon: 1e-5 })
}

fn residual_net(group: usize) -> ImageNet {
    let ((mut graph, [x]), mut kernels) = (ImageGraph::new(group, [[3, 4, 2]]), Kernels(0));
    let start = graph.conv(x, (None, Identity), kernels.conv(x, 18, 3), None);
    let inner = graph.conv(start, (norm(1, 3), Silu), kernels.conv(start, 4, 1), None);
    let end = graph.conv(inner, (norm(40, 1), HardSwish), kernels.conv(inner, 18, 3), Some(start));
    let y = graph.conv(end, (None, Silu), kernels.conv(end, 3, 1), None);
    graph.finish(&[y])
}

#[test]
fn convolutions_alone_and_in_a_short_last_group() -> Result<()> {
    [1, 4].into_iter().try_for_each(|group| check_network(residual_net(group).into()))
}

#[test]
fn convolutions_in_a_graph_of_vectors() -> Result<()> {
    check(|| {
        let (mut graph, [x]) = Graph::new([24]);
        let x = graph.dense(Dense { offset: 0, inputs: 2, outputs: 2 }, x);
        let y = graph.convolve(&residual_net(3), x);
        let y = graph.concat(&[y, x]);
        (graph, y)
    })
}

#[test]
fn strides_with_either_padding() -> Result<()> {
    for (side, padding) in [(4, [0, 1]), (4, [1, 1]), (5, [1, 1])] {
        let (mut graph, [x]) = ImageGraph::new(2, [[side, side, 3]]);
        let y =
            graph.conv(x, (None, Identity), Conv { stride: 2, padding, ..Kernels(0).conv(x, 5, 3) }, None);
        check_network(graph.finish(&[y]).into())?;
    }
    Ok(())
}

#[test]
fn kernels_of_several_panels_and_many_terms() -> Result<()> {
    let (mut graph, [x]) = ImageGraph::new(150, [[1, 2, 130]]);
    let y = graph.conv(x, (None, Identity), Kernels(0).conv(x, 70, 3), None);
    check_network(graph.finish(&[y]).into())
}

#[test]
fn attention_and_rearrangements() -> Result<()> {
    let (mut graph, [x, vector]) = ImageGraph::new(2, [[3, 3, 5], [1, 1, 16]]);
    let spread = graph.resize(vector, [3, 3]);
    let both = graph.concat(&[x, spread]);
    let [q, k, v] = graph.chunks(both);
    let attended = graph.attention([q, k, v]);
    let [sum] = graph.map(Add, [attended, q]);
    let outputs = [graph.reshape(sum, [1, 7, 9]), graph.resize(k, [7, 2])];
    check_network(graph.finish(&outputs).into())
}

#[test]
fn winograd_with_overhanging_tiles_and_several_panels() -> Result<()> {
    for (group, shape, outputs) in [(4, [7, 6, 17], 70), (75, [3, 3, 66], 16)] {
        let (mut graph, [x]) = ImageGraph::new(group, [shape]);
        let y = graph.conv(x, (norm(0, 1), Silu), Kernels(0).conv(x, outputs, 3), None);
        assert!(super::winograd::Winograd::pays(super::kernel::Kernel { x, y, taps: 9 }));
        check_network(graph.finish(&[y]).into())?;
    }
    Ok(())
}
