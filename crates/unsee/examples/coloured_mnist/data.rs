//! MNIST, turned, scaled and tinted as in the paper.

use std::sync::Arc;

use anyhow::Result;
use rand::RngExt;
use rand_distr::StandardNormal;
use unsee::Rng;
use unsee::arrow::array::{ArrayRef, Float64Array, RecordBatch};
use unsee::arrow::datatypes::{Field, Schema};
use unsee::io::images::{self, ImageShape, Images};

use crate::common::tables::pictures;

const COLOURS: [&str; 3] = ["red", "green", "blue"];

/// The value between the pixels of a grey square, which is black beyond its edges.
fn between(grey: &[f32], side: usize, [y, x]: [f32; 2]) -> f32 {
    let corners =
        [[0., 0.], [0., 1.], [1., 0.], [1., 1.]].map(|[down, across]| [y.floor() + down, x.floor() + across]);
    let inside = corners.into_iter().filter(|corner| corner.iter().all(|at| (0. ..side as f32).contains(at)));
    inside
        .map(|[row, column]| {
            grey[row as usize * side + column as usize] * (1. - (y - row).abs()) * (1. - (x - column).abs())
        })
        .sum()
}

/// A table of `image`, `digit` and the three tints.
pub fn coloured(digits: &RecordBatch, rng: &mut Rng) -> Result<RecordBatch> {
    let grey = pictures(digits, "image")?;
    let (side, mut pixels, mut tints) = (grey.shape.width, Vec::new(), Vec::new());
    for digit in grey.pixels.chunks(side * side) {
        let [angle, scale] = [(); 2].map(|()| rng.sample::<f32, _>(StandardNormal));
        let ((sin, cos), scale, middle) =
            ((10. * angle).to_radians().sin_cos(), 1. + 0.1 * scale, (side - 1) as f32 / 2.);
        let tint = [(); 3].map(|()| rng.random_range(0.05..0.95));
        for pixel in 0..side * side {
            let [y, x] = [pixel / side, pixel % side].map(|at| (at as f32 - middle) / scale);
            let value = between(digit, side, [middle + cos * y - sin * x, middle + sin * y + cos * x]);
            pixels.extend(tint.map(|tint: f32| tint * value));
        }
        tints.push(tint);
    }
    let shape = ImageShape { channels: 3, ..grey.shape };
    let named = |name: &str, column: ArrayRef| (Field::new(name, column.data_type().clone(), true), column);
    let mut columns = vec![
        images::column("image", &Images { shape, levels: Some(256), pixels }),
        named("digit", digits["label"].clone()),
    ];
    for (index, name) in COLOURS.into_iter().enumerate() {
        columns.push(named(
            name,
            Arc::new(Float64Array::from_iter_values(tints.iter().map(|tint| tint[index].into()))),
        ));
    }
    let (fields, columns): (Vec<_>, _) = columns.into_iter().unzip();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}
