//! Each mistake gets a message that names it.

use unsee::arrow::array::RecordBatch;
use unsee::{Density, Removal, Result, Role, Roles, Run, Settings};

use crate::tables::*;

#[track_caller]
fn assert_fails<T>(result: Result<T>, message: &str) {
    let error = result.err().expect("it should fail").to_string();
    assert!(error.contains(message), "{error}");
}

fn fit(table: &RecordBatch, known: &[&str], features: &[&str]) -> Result<Density> {
    let mut settings: Settings = settings(known, Some(10));
    settings.roles.features = features.iter().map(|name| name.to_string()).collect();
    Ok(Density::fit(table, &settings, &Run::default())?.0)
}

#[test]
fn unfit_tables_and_names() {
    let rows = jets("", 100);
    assert_fails(fit(&rows, &["mas"], &[]), "no column 'mas'; the closest names are mass");
    assert_fails(fit(&rows, &[], &["z*"]), "no column matches 'z*'");
    assert_fails(fit(&rows, &["*"], &[]), "no usable column is left");
    assert_fails(fit(&rows.slice(0, 5), &[], &[]), "at least 20 rows, and the table has 5");
    assert_fails(fit(&rows.slice(0, 0), &[], &[]), "the table has 0");
    assert_fails(fit(&table([("x", each(100, |_| 1.5))]), &[], &[]), "every feature is constant");
    assert_fails(
        fit(&table([("x", rows["a"].clone()), ("x", rows["b"].clone())]), &[], &[]),
        "2 columns are called 'x'",
    );
    assert_fails(fit(&with(&rows, "mass", each(100, |_| f64::NAN)), &["mass"], &[]), "'mass' has no values");
    let names: Vec<_> = (0..100).map(|row| format!("name {row}")).collect();
    assert_fails(
        fit(&with(&rows, "kind", texts(names.iter().map(String::as_str))), &["kind"], &[]),
        "has 100 levels",
    );
}

#[test]
fn a_slip_in_a_column_of_numbers_is_located() -> Result<()> {
    let rows = jets("", 3000);
    let slip = with(&rows, "b", texts((0..3000).map(|row| if row == 2500 { "1.2.3" } else { "0.5" })));
    assert_fails(fit(&slip, &[], &[]), "row 2501, column 'b': '1.2.3' is not a number");
    assert_fails(fit(&rows, &[], &[])?.score(&slip), "row 2501, column 'b'");
    Ok(())
}

#[test]
fn edits_and_removals_that_cannot_be_done() {
    let rows = jets("", 100);
    let model = eraser(&rows, &["mass", "kind"]);
    assert_fails(model.edit(&rows, &[("kind", "round")]), "choose from even, odd");
    assert_fails(model.edit(&rows, &[("mass", "100")]), "the model can follow it from");
    assert_fails(model.edit(&rows, &[("a", "1")]), "not a known factor");
    assert_fails(model.edit(&rows, &[("mass", "0"), ("mass", "1")]), "set twice");
    assert_fails(model.residual(&rows, Removal { guidance: f64::NAN, time: 0. }), "between 0 and 1");
    assert_fails(model.residual(&rows.project(&[0, 1, 3]).unwrap(), Removal::default()), "no column 'mass'");
}

#[test]
fn roles_follow_the_contents_and_the_options() -> Result<()> {
    let notes: Vec<_> = (0..100).map(|i| format!("note {i}")).collect();
    let rows = table([
        ("objID", each(100, |i| (i * 37 % 100) as f64)),
        ("counter", each(100, |i| i as f64)),
        ("humid", each(100, |i| (i * 37 % 100) as f64)),
        ("digit", each(100, |i| (i % 10) as f64)),
        ("count", each(100, |i| (i % 10) as f64)),
        ("age", each(100, |i| (i % 40) as f64)),
        ("note", texts(notes.iter().map(String::as_str))),
    ]);
    let known = ["DIGIT", "count", "age"].map(String::from).into();
    let roles = Roles { known, continuous: vec!["count".into()], ..Roles::default() }.assign(&rows)?;
    let expected = [
        Role::Id,
        Role::LooksLikeId,
        Role::Feature,
        Role::Category,
        Role::Continuous,
        Role::Continuous,
        Role::Unusable,
    ];
    assert_eq!(roles, expected);
    let twice = Roles { known: vec!["age".into()], id: Some("age".into()), ..Roles::default() };
    assert_fails(twice.assign(&rows), "two roles");
    Ok(())
}
