//! The main job.

use std::sync::Arc;

use unsee::arrow::array::{AsArray, UInt64Array};
use unsee::arrow::compute::concat_batches;
use unsee::stats::mean;
use unsee::{Result, Run, discover};

use crate::tables::*;

#[test]
fn planted_rows_come_first_and_failed_rows_never_do() -> Result<()> {
    let rows = jets("", 3000);
    let mut b = column(&rows, "b");
    // Ordinary values for odd rows, but these rows are even.
    (b[10], b[2000], b[5], b[6]) = (0.055, 0.06, f64::NAN, f64::INFINITY);
    let ids: UInt64Array = (0..3000).map(|row| u64::MAX - row).collect();
    let rows = with(&with(&rows, "b", floats(&b)), "name", Arc::new(ids));
    let rows = with(&rows, "planted", each(3000, |row| f64::from(row == 10 || row == 2000)));
    let mut settings = settings(&["mass", "kind"], Some(300));
    (settings.roles.id, settings.roles.truth) = (Some("name".into()), Some("planted".into()));
    let found = discover(&rows, &settings, &Run::default())?;

    assert_eq!(found.model.density()?.columns().features().collect::<Vec<_>>(), ["a", "b"]);
    let top: Vec<_> = found.summary.candidates.iter().map(|candidate| candidate.row).collect();
    assert!(
        top[..5].contains(&10) && top[..5].contains(&2000) && !top.contains(&5) && !top.contains(&6),
        "{top:?}"
    );
    assert_eq!(found.summary.candidates[0].id, Some((u64::MAX - top[0] as u64).to_string()));
    assert!(found.summary.truth.unwrap().auc > 0.99);
    for candidate in &found.summary.candidates {
        assert!(![10, 2000].contains(&candidate.row) || candidate.drivers[0] == "b", "{candidate:?}");
        assert!(candidate.values[2..].iter().map(|(name, _)| name).eq(&candidate.drivers));
    }
    assert!(found.summary.candidates.iter().filter(|candidate| candidate.drivers.is_empty()).count() < 3);
    for (output, result) in [(&found.scores, "p_value"), (&found.residuals, "residual_0")] {
        assert_eq!(&output["name"], &rows["name"]);
        let reasons: Vec<_> = output["reason"].as_string::<i32>().iter().collect();
        assert_eq!(reasons[4..8], [None, Some("b is missing"), Some("b is infinite"), None]);
        assert_eq!(output[result].null_count(), 2);
    }
    assert!(found.summary.flatness.iter().all(|bin| (bin.below_10_percent - 0.1).abs() < 0.05));
    Ok(())
}

/// With few rows in many dimensions, a model is far more fond of the rows that it trained on.
#[test]
fn no_row_is_scored_by_a_model_that_trained_on_it_or_its_copy() -> Result<()> {
    let names: Vec<_> = (0..30).map(|j| format!("x{j}")).collect();
    let noise = |seed: &str| {
        table(names.iter().map(|name| (name.as_str(), floats(&normal(&format!("{seed}{name}"), 60)))))
    };
    let twice = concat_batches(&noise("").schema(), [&noise(""), &noise("")])?;
    let found = discover(&twice, &settings(&[], Some(200)), &Run::default())?;
    let rescored =
        |table| found.model.density()?.score(table).map(|scores| -mean(&column(&scores, "log_density")));
    let (out_of_fold, trained_on, fresh) =
        (-mean(&column(&found.scores, "log_density")), rescored(&twice)?, rescored(&noise("new"))?);
    assert!(trained_on < fresh - 3. && out_of_fold > fresh - 1.5, "{trained_on}, {out_of_fold}, {fresh}");
    Ok(())
}

#[test]
fn all_folds_agree_on_which_columns_are_discrete() -> Result<()> {
    let [x, rare] = ["x", "rare"].map(|name| normal(name, 2000));
    let rows = table([("x", floats(&x)), ("rare", each(2000, |i| if i < 12 { rare[i] / 1e4 } else { 0. }))]);
    let p = column(&discover(&rows, &settings(&[], Some(150)), &Run::default())?.scores, "p_value");
    assert!((12..2000).all(|row| x[row].abs() > 0.5 || p[row] > 0.2));
    Ok(())
}

#[test]
fn the_smallest_table_works() -> Result<()> {
    let found =
        discover(&jets("", unsee::MIN_ROWS), &settings(&["mass", "kind"], Some(50)), &Run::default())?;
    assert_eq!(share(&column(&found.scores, "p_value"), |p| p > 0. && p <= 1.), 1.);
    Ok(())
}
