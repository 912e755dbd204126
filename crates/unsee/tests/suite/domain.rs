//! Input outside the domain of a model: factors beyond their range, shifted columns and other units.

use std::sync::{Arc, Mutex};

use unsee::arrow::array::{Array, AsArray, RecordBatch};
use unsee::arrow::datatypes::Schema;
use unsee::io::{Reader, get_unit, with_unit};
use unsee::{
    Calibrator, CalibratorSettings, Density, Eraser, Input, Model, Removal, Result, Run, Shard, map_input,
};

use crate::tables::*;

/// Returns rows in which `x0` follows `redshift`, which is uniform from `low` to `high`, and `ra` is near 220.
fn draw_catalog(seed: &str, row_count: usize, [low, high]: [f64; 2]) -> RecordBatch {
    let redshift = Vec::from_iter(draw_uniform(seed, row_count).into_iter().map(|u| low + (high - low) * u));
    let noise = draw_normal_columns(seed, row_count, 3);
    table([
        ("x0", each(row_count, |row| 3. * redshift[row] + 0.3 * noise[0][row])),
        ("x1", floats(&noise[1])),
        ("ra", each(row_count, |row| 220. + 5. * noise[2][row])),
        ("redshift", floats(&redshift)),
    ])
}

fn fit_density(table: &RecordBatch) -> Result<Density> {
    Ok(Density::fit(table, &settings(&["redshift"], Some(20)), &Run::default())?.0)
}

/// Returns the warnings of `work`.
fn collect_warnings(work: impl FnOnce(&Run) -> Result<()>) -> Result<Vec<String>> {
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&warnings);
    work(&Run::default().heard(move |warning| sink.lock().unwrap().push(warning.to_owned())))?;
    Ok(warnings.lock().unwrap().clone())
}

fn collect_score_warnings(model: &Density, table: RecordBatch) -> Result<Vec<String>> {
    let input = Input::from(Reader::of_batches("table", vec![table])?);
    collect_warnings(|run| {
        map_input(&input, Shard::ALL, Some(model.columns()), |_, batch| model.score(batch), run).map(drop)
    })
}

#[test]
fn a_factor_outside_its_training_range_gets_a_reason_in_every_task() -> Result<()> {
    let (training, run) = (draw_catalog("training", 2000, [0., 1.]), &Run::default());
    let test = with(&training.slice(0, 4), "redshift", floats(&[1.001, 1.1, -0.1, 1e3]));
    let model = fit_density(&training)?;
    let eraser = Eraser::fit(&training, &settings(&["redshift"], Some(20)), run)?.0;
    let roles = settings(&["redshift"], None).roles;
    let calibrator = Calibrator::fit(
        &training,
        &CalibratorSettings { roles, score: "x0".into(), low_is_strange: false },
        run,
    )?
    .0;
    for (output, result_column) in [
        (model.score(&test)?, "p_value"),
        (sample(&model, 4, Some(&test))?, "x0"),
        (eraser.residual(&test, Removal::default())?, "residual_0"),
        (eraser.edit(&test, &[("redshift", "0.5")])?, "x0"),
        (calibrator.p_values(&test, 0)?, "p_value"),
    ] {
        let reason = Some("redshift is outside the training range");
        assert_eq!(Vec::from_iter(output["reason"].as_string::<i32>()), [None, reason, reason, reason]);
        assert!(output[result_column].is_valid(0) && output[result_column].null_count() == 3);
    }
    let sample_warnings = collect_warnings(|run| model.sample(4, Some(&test), run).map(drop))?;
    for warnings in [collect_score_warnings(&model, test.clone())?, sample_warnings] {
        assert!(
            warnings.len() == 1 && warnings[0].contains("3 of 4 rows have no result, because 'redshift'")
        );
    }
    Ok(())
}

#[test]
fn new_draws_from_a_long_tail_keep_their_results() -> Result<()> {
    let model = Density::fit(&jets("training", 2000), &settings(&["mass"], Some(20)), &Run::default())?.0;
    let scores = model.score(&jets("test", 20_000))?;
    assert!(scores["p_value"].null_count() <= 2, "{}", scores["p_value"].null_count());
    Ok(())
}

#[test]
fn a_shifted_or_scaled_column_is_named_and_no_other() -> Result<()> {
    let model = fit_density(&draw_catalog("training", 2000, [0., 1.]))?;
    let test = draw_catalog("test", 1000, [0., 1.]);
    for (name, scale, shift) in [
        ("ra", 1., -360.),
        ("ra", 0.017_45, 0.),
        ("x1", 2., 0.),
        ("x1", 1., 1.8),
        ("x1", 0.4, 0.),
        ("x1", 1e3, 0.),
        ("x1", 0.017_45, 0.),
    ] {
        let values = column(&test, name);
        let warnings =
            collect_score_warnings(&model, with(&test, name, each(1000, |row| scale * values[row] + shift)))?;
        assert!(
            warnings.len() == 1 && warnings[0].contains(&format!("'{name}' is shifted or scaled")),
            "{warnings:?}"
        );
    }
    for (index, row_count) in [1, 20, 30, 100, 1000].into_iter().cycle().take(50).enumerate() {
        let warnings =
            collect_score_warnings(&model, draw_catalog(&format!("null {index}"), row_count, [0., 1.]))?;
        assert!(warnings.is_empty(), "{warnings:?}");
    }
    Ok(())
}

fn set_unit(table: &RecordBatch, name: &str, unit: &str) -> RecordBatch {
    let fields = table.schema_ref().fields().iter();
    let fields = fields.map(|field| with_unit((**field).clone(), (field.name() == name).then_some(unit)));
    RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), table.columns().into()).unwrap()
}

#[test]
fn stated_units_are_stored_compared_and_copied() -> Result<()> {
    let plain = draw_catalog("training", 200, [0., 1.]);
    let training = set_unit(&set_unit(&plain, "ra", "deg"), "redshift", "km/s");
    let model = Model::from_bytes(&Model::from(fit_density(&training)?).to_bytes()?)?.into_density()?;
    for same in [&plain, &set_unit(&plain, "ra", "degrees"), &set_unit(&plain, "redshift", "km s-1")] {
        assert_eq!(model.score(same)?, model.score(&training)?);
    }
    for (name, unit) in [("ra", "rad"), ("redshift", "m/s")] {
        let error = model.score(&set_unit(&plain, name, unit)).unwrap_err().to_string();
        assert!(error.contains(&format!("column '{name}' has the unit '{unit}'")), "{error}");
    }
    let schema = sample(&model, 3, None)?.schema();
    let units = Vec::from_iter(schema.fields().iter().map(|field| get_unit(field)));
    assert_eq!(units, [None, None, Some("deg"), Some("km/s")]);
    Ok(())
}
