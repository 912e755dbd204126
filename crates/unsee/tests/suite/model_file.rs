//! Saving and loading.

use unsee::arrow::array::RecordBatch;
use unsee::io::Reader;
use unsee::{Draws, Model, Removal, Result, Run, discover};

use crate::tables::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn results(model: &Model, rows: &RecordBatch) -> Result<[RecordBatch; 4]> {
    Ok([
        model.density()?.score(rows)?,
        model.density()?.sample(20, None, &Run::default())?.next().unwrap()?,
        model.eraser()?.residual(rows, Removal::default())?,
        model.eraser()?.edit(rows, &[("kind", "odd")])?,
    ])
}

fn fixture() -> Vec<u8> {
    std::fs::read(format!("{FIXTURES}/format-1.safetensors")).unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    Model::from_bytes(bytes).err().expect("it should be refused").to_string()
}

#[test]
fn a_loaded_model_gives_the_same_bits() -> Result<()> {
    let rows = jets("", 300);
    let model = discover(&rows, &settings(&["mass", "kind"], Some(30)), &Run::default())?.model;
    let loaded = Model::from_bytes(&model.to_bytes()?)?;
    assert_eq!(results(&loaded, &rows)?, results(&model, &rows)?);
    assert!(loaded.to_bytes()? == model.to_bytes()?);
    Ok(())
}

/// Never regenerate these files: they stand for the models that users have stored.
#[test]
fn a_model_of_format_1_gives_the_results_it_always_gave() -> Result<()> {
    let stored = Reader::open(format!("{FIXTURES}/format-1.csv"))?.read_all()?;
    let [scores, _, residuals, edited] = results(&Model::from_bytes(&fixture())?, &stored)?;
    for (table, name, stored_as) in [
        (&scores, "log_density", "log_density"),
        (&scores, "p_value", "p_value"),
        (&residuals, "residual_1", "residual_1"),
        (&edited, "b", "edited_b"),
    ] {
        let error = rms_difference(&column(table, name), &column(&stored, stored_as));
        assert!(error < 2e-3, "{name} is off by {error}");
    }
    // In a whole row, the score of that format is the negative log-density.
    assert_eq!(column(&scores, "score")[3], -column(&scores, "log_density")[3]);
    Ok(())
}

/// Its flow has nearly every kind of layer, and a base.
#[test]
fn a_model_of_format_2_gives_the_results_it_always_gave() -> Result<()> {
    let stored = Reader::open(format!("{FIXTURES}/format-2.csv"))?.read_all()?;
    let scores = Model::load(format!("{FIXTURES}/format-2.safetensors"))?.density()?.score(&stored)?;
    for name in ["score", "log_density"] {
        let error = rms_difference(&column(&scores, name), &column(&stored, name));
        assert!(error < 2e-3, "{name} is off by {error}");
    }
    Ok(())
}

#[test]
fn a_model_that_could_not_be_loaded_is_not_saved() {
    let rows = table([("x", each(100, |i| (i as f64).sin() * 1.7e308))]);
    let fitted = unsee::Density::fit(&rows, &settings(&[], Some(10)), &Run::default());
    assert!(fitted.and_then(|(model, ..)| Model::from(model).to_bytes()).is_err());
}

#[test]
fn any_damage_is_noticed() {
    let whole = fixture();
    let header_end = 8 + u64::from_le_bytes(whole[..8].try_into().unwrap()) as usize;
    for position in (0..header_end).step_by(101).chain((header_end..whole.len()).step_by(9973)) {
        let mut flipped = whole.clone();
        flipped[position] ^= 1;
        assert!(Model::from_bytes(&flipped).is_err(), "a flipped bit at {position}");
        assert!(refusal(&whole[..position]).contains("damaged"));
    }
}

#[test]
fn a_newer_or_foreign_file_is_named_as_such() {
    let (mut newer, version) = (fixture(), br#"format_version\":1"#);
    let at = newer.windows(version.len()).position(|window| window == version).unwrap();
    newer[at + version.len() - 1] = b'9';
    assert!(refusal(&newer).contains("format version 9, newer than"));
    assert!(refusal(b"\x02\0\0\0\0\0\0\0{}").contains("not an unsee model"));
}

/// One is an unfolder of conditional flows, one a funnel, and one an eraser with a window.
#[test]
fn models_of_format_3_give_the_results_they_always_gave() -> Result<()> {
    let (stored, run) = (Reader::open(format!("{FIXTURES}/format-3.csv"))?.read_all()?, &Run::default());
    let load = |kind| Model::load(format!("{FIXTURES}/format-3-{kind}.safetensors"));
    let check = |table: RecordBatch, name: &str, stored_as: &str| {
        let error = rms_difference(&column(&table, name), &column(&stored, stored_as));
        assert!(error < 2e-3, "{stored_as} is off by {error}");
    };
    for kind in ["conditional", "funnel"] {
        let model = load(kind)?;
        check(model.unfolder()?.unfold(&stored, Draws::of(1), run)?, "z", &format!("{kind}_z"));
        check(model.unfolder()?.fold(&stored, Draws::of(1), run)?, "x", &format!("{kind}_x"));
        assert_eq!(model.unfolder()?.spectra(&stored, &Default::default(), run)?.rows, stored.num_rows());
    }
    check(load("window")?.eraser()?.template(&stored, "z", run)?, "x", "template_x");
    Ok(())
}
