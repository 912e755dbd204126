//! What a report shows of what is left, and ranking anew from labels.

use std::sync::{Arc, LazyLock};

use unsee::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use unsee::io::Reader;
use unsee::{Discovery, Input, Reranking, Result, Roles, Run, Settings, discover, rerank};

use crate::tables::*;

const ROWS: usize = 3000;

/// `hidden` moves two features alike, and `bent` is the size of a third. Rows 0 to 29 are odd in `c`, and 30 to 59 less
/// so, the other way.
fn rows() -> RecordBatch {
    let [mass, hidden, a, b, c, noise] =
        ["mass", "hidden", "a", "b", "c", "noise"].map(|name| normal(name, ROWS));
    table([
        (
            "objid",
            Arc::new(UInt64Array::from_iter_values((0..ROWS as u64).map(|row| (1 << 63) + row))) as ArrayRef,
        ),
        ("a", each(ROWS, |i| mass[i] + 2. * hidden[i] + 0.3 * a[i])),
        ("b", each(ROWS, |i| 2. * hidden[i] + 0.3 * b[i])),
        ("c", each(ROWS, |i| if i < 60 { [5., -3.][i / 30] + c[i] / 2. } else { c[i] })),
        ("mass", floats(&mass)),
        ("noise", floats(&noise)),
        ("bent", each(ROWS, |i| if i < 60 { f64::NAN } else { c[i].abs() + 0.5 * noise[(i + 1) % ROWS] })),
        ("sign", texts(hidden.iter().zip(&b).map(|(own, b)| if own + 2. * b > 0. { "up" } else { "down" }))),
        ("hidden", floats(&hidden)),
    ])
}

static FOUND: LazyLock<Discovery> = LazyLock::new(|| {
    let roles = Roles { features: vec!["?".into()], known: vec!["mass".into()], ..Roles::default() };
    discover(&rows(), &Settings { roles, steps: Some(400), ..Settings::default() }, &Run::default()).unwrap()
});

fn input(table: RecordBatch) -> Input {
    Reader::of_batches("table", vec![table]).unwrap().into()
}

fn reranked(data: RecordBatch, labels: &Input) -> Result<Reranking> {
    rerank(
        &FOUND.model,
        &input(data),
        [&input(FOUND.scores.clone()), &input(FOUND.residuals.clone())],
        labels,
        &Run::default(),
    )
}

#[test]
fn unused_columns_are_ranked_by_any_dependence() {
    let unused = &FOUND.summary.eraser.audit.kept.unused_columns;
    assert_eq!(Vec::from_iter(unused.iter().map(|own| &own.name)), ["hidden", "sign", "bent", "noise"]);
    // The variance of |c| is 1 - 2/π, and its noise has 1/4. No line follows it.
    assert!(
        (unused[2].predicted - 0.59).abs() < 0.1 && unused[2].after < 0.05 && unused[3].predicted < 0.02,
        "{unused:?}"
    );
}

#[test]
fn the_first_direction_is_the_hidden_factor_and_companions_are_what_they_say() {
    let (own, table) = (FOUND.summary.exploration.as_ref().unwrap(), rows());
    let profile: Vec<_> = own.directions[0].profile.iter().map(|(_, change)| change.abs()).collect();
    assert!(rms_difference(&profile, &[2. / 5.09f64.sqrt(), 2. / 4.09f64.sqrt(), 0.]) < 0.08, "{profile:?}");
    let along: Vec<_> = own.after[0]
        .values
        .iter()
        .zip(column(&table, "hidden"))
        .map(|(&x, hidden)| f64::from(x) / 100. * hidden)
        .collect();
    assert!(unsee::stats::mean(&along).abs() > 0.95);

    let (mass, odd) =
        (column(&table, "mass"), own.candidates.iter().find(|each| each.row.place < 30).unwrap());
    assert_eq!(
        (&odd.columns[..2], own.ids[7].as_deref()),
        (&["mass".to_owned(), "c".into()][..], Some("9223372036854775815"))
    );
    assert!(
        odd.twins
            .iter()
            .all(|twin| twin.p_value >= 0.3 && (mass[twin.place] - mass[odd.row.place]).abs() < 0.2)
    );
    // One row in a hundred is of this kind.
    let of_odd = own.candidates.iter().filter(|each| each.row.place < 30).flat_map(|each| &each.neighbours);
    let places = Vec::from_iter(of_odd.map(|each| each.place as f64));
    assert!(share(&places, |place| place < 30.) > 0.5, "{places:?}");
}

#[test]
fn labels_bring_up_their_own_kind() -> Result<()> {
    // Never change this file: it stands for the labels that users have saved.
    let labels = Input::open(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/labels-1.csv"),
        &["id"],
        &Run::default(),
    )?;
    let ranking = reranked(rows(), &labels)?;
    assert_eq!(ranking.labelled, [(0, false), (1, false), (2, false), (30, true), (31, true), (32, true)]);
    let wanted = |order: &[usize]| order[..30].iter().filter(|row| (30..60).contains(*row)).count();
    let before = reranked(rows(), &input(table([("label", texts([]))])))?.unlabelled;
    assert_eq!(before[0], FOUND.summary.candidates[0].row);
    assert!(
        wanted(&ranking.unlabelled) >= 12 && wanted(&before) <= 6,
        "{:?} {:?}",
        &ranking.unlabelled[..30],
        &before[..30]
    );
    let ranks = column(&ranking.table, "rank");
    assert!(
        ranks[30..33].iter().all(|&rank| rank <= 3.)
            && ranks[..3].iter().all(|&rank| rank > (ROWS - 3) as f64)
    );
    Ok(())
}

#[test]
fn labels_or_rows_that_do_not_belong_are_refused() {
    let labels = |name, cell, word| input(table([(name, texts([cell])), ("label", texts([word]))]));
    let backwards = unsee::arrow::compute::take_record_batch(
        &rows(),
        &UInt64Array::from_iter_values((0..ROWS as u64).rev()),
    )
    .unwrap();
    for (data, labels, cause) in [
        (rows(), labels("id", "9.22337E+18", "yes"), "spreadsheet"),
        (rows(), labels("row", "3000", "yes"), "from 0 to 2999"),
        (rows(), labels("row", "1", "maybe"), "not a label"),
        (rows().slice(0, 10), labels("row", "1", "yes"), "has 10 rows"),
        (backwards.project(&[1, 2, 3, 4]).unwrap(), labels("row", "1", "yes"), "in its order"),
        (backwards.clone(), labels("row", "1", "yes"), "in its order"),
    ] {
        let error = reranked(data, &labels).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
