//! Autoencoders, and erasers of their latents.

use std::sync::Arc;

use unsee::arrow::array::{Array, RecordBatch};
use unsee::arrow::datatypes::{Field, Schema};
use unsee::io::images::{self, GENERATED, ImageShape, Images};
use unsee::stats::{mean, r_squared};
use unsee::vae::{KlShape, VaeNetwork};
use unsee::{Autoencoder, AutoencoderSettings, Eraser, Model, Removal, Result, Roles, Run, Verdict};

use crate::tables::*;

const SHAPE: ImageShape = ImageShape { height: 18, width: 15, channels: 1 };

/// A bar that lies or stands, by turns, and whose brightness is random.
pub fn bars(seed: &str, rows: usize) -> RecordBatch {
    let brightness = normal(seed, rows);
    let pixels = (0..rows * SHAPE.values()).map(|cell| {
        let (row, pixel) = (cell / SHAPE.values(), cell % SHAPE.values());
        let across = [pixel / SHAPE.width, pixel % SHAPE.width][row % 2] as f64;
        ((150. + 30. * brightness[row]) * (-((across - 7.) / 3.).powi(2)).exp()) as f32
    });
    let (field, column) =
        images::column("image", &Images { shape: SHAPE, levels: Some(256), pixels: pixels.collect() });
    let kinds = texts((0..rows).map(|row| ["lies", "stands"][row % 2]));
    let fields = vec![field, Field::new("kind", kinds.data_type().clone(), true)];
    RecordBatch::try_new(Arc::new(Schema::new(fields)), vec![column, kinds]).unwrap()
}

fn fit(table: &RecordBatch, network: Option<VaeNetwork>, steps: usize) -> Result<(Autoencoder, f64)> {
    let roles = Roles {
        keep: table.column_by_name("kind").map(|_| "kind".into()).into_iter().collect(),
        ..Roles::default()
    };
    // At a higher β, both kinds of bar share one unit.
    let settings =
        AutoencoderSettings { roles, network, steps: Some(steps), beta: Some(0.01), ..Default::default() };
    Autoencoder::fit(table, &settings, &Run::default())
        .map(|(model, _, summary)| (model, summary.variance_kept))
}

fn pixels(table: &RecordBatch, name: &str) -> Vec<f64> {
    images::decode(table, table.schema().index_of(name).unwrap(), None)
        .unwrap()
        .pixels
        .into_iter()
        .map(f64::from)
        .collect()
}

#[test]
fn an_edit_turns_the_bar_and_keeps_its_brightness() -> Result<()> {
    let small = VaeNetwork::Kl(KlShape { channels: vec![16, 16], ..KlShape::small() });
    for (network, steps) in [(VaeNetwork::Vgg { width: 4, latent: 6, pools_last: true }, 500), (small, 1000)]
    {
        let (autoencoder, kept) = fit(&bars("", 1000), Some(network.clone()), steps)?;
        let latents = autoencoder.encode(&bars("", 1000))?;
        let (eraser, _, summary) = Eraser::fit(&latents, &settings(&["kind"], Some(1000)), &Run::default())?;
        assert!(
            kept > 0.98 && summary.audit.verdict < Verdict::NotRemoved,
            "{network:?}: {kept}, {:?}",
            summary.audit
        );

        // The same brightnesses, with every bar lying.
        let rows = bars("new", 40);
        let (before, shown) = (autoencoder.encode(&rows)?, |name| (name, "lies"));
        let shown = autoencoder.show_edit(&before, &eraser.edit(&before, &[shown("kind")])?)?;
        let (lying, brightness) = (&pixels(&rows, "image")[..SHAPE.values()], normal("new", 40));
        let expected = brightness
            .iter()
            .flat_map(|own| lying.iter().map(|x| x * (5. + own) / (5. + brightness[0])).collect::<Vec<_>>());
        let found = r_squared(&expected.collect::<Vec<_>>(), &pixels(&shown, "edited"));
        assert!(found > 0.9, "{network:?}: {found}");
        assert!(pixels(&shown, "difference")[..SHAPE.values()].iter().all(|&pixel| pixel == 0.));
        assert!(shown.schema().field_with_name("edited")?.metadata().contains_key(GENERATED));

        let without = latents.project(&[0, 1])?;
        assert!(
            eraser.residual(&without, Removal::default()).unwrap_err().to_string().contains("_log_variance")
        );
    }
    Ok(())
}

#[test]
fn vectors_come_back_in_their_own_units_with_their_gaps_filled() -> Result<()> {
    let along = normal("along", 2000);
    let cell = |row: usize, j: usize| 1e3 * j as f64 + (j + 1) as f64 * 1e-3 * along[row];
    let names = ["a", "b", "c", "d"];
    let rows =
        table((0..4).map(|j| {
            (names[j], each(2000, |row| if j == 2 && row % 5 == 0 { f64::NAN } else { cell(row, j) }))
        }));
    let model = Model::from_bytes(&Model::from(fit(&rows, None, 600)?.0).to_bytes()?)?;
    let decoded = model.autoencoder()?.decode(&model.autoencoder()?.encode(&rows)?)?;
    let errors: Vec<_> =
        column(&decoded, "c").iter().enumerate().map(|(row, x)| (x - cell(row, 2)).abs()).collect();
    assert!(mean(&errors) < 3e-4, "{}", mean(&errors));
    Ok(())
}

#[test]
fn a_fit_has_the_same_bits_on_any_number_of_threads() -> Result<()> {
    let bytes = |threads| on_threads(threads, || Model::from(fit(&bars("", 100), None, 5)?.0).to_bytes());
    assert!(bytes(1)? == bytes(3)?);
    Ok(())
}
