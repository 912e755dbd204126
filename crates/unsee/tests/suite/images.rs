//! Densities of images.

use std::sync::Arc;

use unsee::arrow::array::{AsArray, RecordBatch};
use unsee::arrow::datatypes::{Field, Schema};
use unsee::io::images::{self, ImageShape, Images};
use unsee::stats::{auc, mean};
use unsee::{Density, Result, Role, Roles, Run, Settings};

use crate::tables::*;

const SHAPE: ImageShape = ImageShape { height: 9, width: 8, channels: 1 };

/// Each pixel is 100, plus 40 in odd rows of the table, plus normal noise, rounded; then all is times `scale`.
fn noisy(seed: &str, rows: usize, noise: f64, (levels, scale): (Option<usize>, f64)) -> RecordBatch {
    let draws = normal(seed, rows * SHAPE.values()).into_iter().enumerate();
    let pixels = draws.map(|(cell, draw)| 100. + 40. * (cell / SHAPE.values() % 2) as f64 + noise * draw);
    let pixels = pixels.map(|pixel| (pixel.round() * scale) as f32).collect();
    let (field, column) = images::column("image", &Images { shape: SHAPE, levels, pixels });
    let kinds = texts((0..rows).map(|row| ["even", "odd"][row % 2]));
    let fields = vec![field, Field::new("kind", kinds.data_type().clone(), true)];
    RecordBatch::try_new(Arc::new(Schema::new(fields)), vec![column, kinds]).unwrap()
}

const BYTES: (Option<usize>, f64) = (Some(256), 1.);

fn fit(rows: &RecordBatch, flow: Option<&str>) -> Result<Density> {
    let settings = Settings { flow: flow.map(str::parse).transpose()?, ..settings(&["kind"], Some(150)) };
    Ok(Density::fit(rows, &settings, &Run::default())?.0)
}

#[test]
fn bytes_and_floats_each_reach_the_entropy_of_their_noise() -> Result<()> {
    let entropy = 0.5 * (std::f64::consts::TAU * std::f64::consts::E * 64.).ln();
    // Bytes that were divided by 255 are still levels, and other floats have a density in their own units.
    for (stored, jacobian) in [(BYTES, 0.), ((None, 1. / 255.), 0.), ((None, 1.3e-9), 1.3e-9f64.ln())] {
        let density = fit(&noisy("", 1500, 8., stored), Some("{layers: [act_norm], learning_rate: 0.05}"))?;
        assert_eq!(density.is_exact(), jacobian != 0.);
        let loss = -mean(&column(&density.score(&noisy("new", 500, 8., stored))?, "log_density"));
        let excess = loss / SHAPE.values() as f64 - entropy - jacobian;
        assert!((-0.02..0.06).contains(&excess), "{stored:?}: {excess}");

        let samples = images::decode(&sample(&density, 400, None)?, 0, None).unwrap();
        let level =
            mean(&samples.pixels.iter().map(|&pixel| f64::from(pixel) / stored.1).collect::<Vec<_>>());
        assert!(samples.shape == SHAPE && samples.levels == stored.0 && (level - 120.).abs() < 4., "{level}");
    }
    Ok(())
}

#[test]
fn images_that_are_too_plain_are_as_strange_as_those_too_rough() -> Result<()> {
    let density = fit(&noisy("", 1000, 8., BYTES), None)?;
    let scores =
        |noise| density.score(&noisy("new", 200, noise, BYTES)).map(|scores| column(&scores, "score"));
    for noise in [2., 16.] {
        let found = auc(&scores(noise)?, &scores(8.)?);
        assert!(found > 0.95, "noise of {noise}: {found}");
    }
    Ok(())
}

#[test]
fn an_image_with_a_sentinel_is_set_aside_under_any_name() -> Result<()> {
    let floats = (None, 0.013);
    let density = fit(&noisy("", 100, 8., floats), Some("layers: [act_norm]"))?;
    let rows = noisy("new", 2, 8., floats);
    let mut pictures = images::decode(&rows, 0, None).unwrap();
    pictures.pixels[5] = -9999.;
    let (field, stamps) = images::column("stamps", &pictures);
    let schema = Schema::new(vec![field, rows.schema().field(1).clone()]);
    let scores =
        density.score(&RecordBatch::try_new(Arc::new(schema), vec![stamps, rows.column(1).clone()])?)?;
    let reasons: Vec<_> = scores["reason"].as_string::<i32>().iter().collect();
    assert_eq!(reasons, [Some("a pixel of image is the sentinel -9999"), None]);
    Ok(())
}

#[test]
fn images_are_the_default_feature_among_labels_but_not_among_measurements() -> Result<()> {
    let rows = noisy("", 50, 8., BYTES);
    assert_eq!(Roles::default().assign(&rows)?, [Role::Feature, Role::Unused]);
    let fields =
        vec![rows.schema().field(0).clone(), table([("x", floats(&[0.]))]).schema().field(0).clone()];
    let measured = RecordBatch::try_new(
        Arc::new(Schema::new(fields)),
        vec![rows.column(0).clone(), floats(&normal("x", 50))],
    )?;
    assert_eq!(Roles::default().assign(&measured)?, [Role::Feature; 2]);
    Ok(())
}
