//! What a report lets its reader explore: a sample of the rows, the candidates, and the directions that are left.

mod colours;
mod directions;
mod pictures;
mod portraits;

use arrow::array::RecordBatch;
use arrow::util::display::array_value_to_string;
use faer::Mat;
use rand::seq::index;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use self::colours::Colouring;
pub use self::directions::{Axis, Direction};
pub use self::pictures::Picture;
use self::pictures::Studio;
pub use self::portraits::{Portrait, Row};
use super::picker::pick;
pub(super) use super::scored_rows::CANDIDATES;
use super::{Autoencoder, Density, Eraser, Input};
use crate::columns::{Columns, Rows, fields_of, find, labels, numbers};
use crate::matrix::from_columns;
use crate::run::random;
use crate::{Result, Run};

/// The most rows on the maps, beside the candidates, and the most numbers in their features.
const SAMPLE_ROWS: usize = 50_000;
const SAMPLE_NUMBERS: usize = 16 << 20;
const FINGERPRINTED: usize = 24;

/// A sample of a table's scored rows, and all its candidates.
#[derive(Clone, Debug, Serialize)]
pub struct Exploration {
    /// Hashes of the first rows. Two runs on one table share many, so a browser can tell which labels are its.
    pub fingerprints: Vec<String>,
    /// The name of the id column.
    pub id_column: Option<String>,
    /// The rows of the whole table.
    pub all_rows: usize,
    /// The number in it of each row that is shown. A *place* is an index into these.
    pub rows: Vec<usize>,
    /// Their ids, as text.
    pub ids: Vec<Option<String>>,
    /// Their coordinates along the leading principal axes of the features.
    pub before: Vec<Axis>,
    /// Those along the `directions` of the residual.
    pub after: Vec<Axis>,
    /// What they can be coloured by.
    pub colours: Vec<Colouring>,
    /// The first to look at comes first.
    pub candidates: Vec<Portrait>,
    /// The places that have a label already, and whether each is interesting.
    pub labels: Vec<(usize, bool)>,
    /// The directions of the residual that change the features most.
    #[serde(skip)]
    pub directions: Vec<Direction>,
}

/// Some rows of a table, and their results.
pub(super) struct Shown<'a> {
    /// Rising, and with the next two among them.
    pub rows: Vec<usize>,
    pub candidates: &'a [usize],
    pub labelled: &'a [(usize, bool)],
    pub scores: RecordBatch,
    pub residuals: RecordBatch,
}

/// The rows of the maps.
pub(super) fn sample(input: &Input, eraser: &Eraser, run: &Run) -> Vec<usize> {
    let count = (SAMPLE_NUMBERS / eraser.columns().levels().len()).min(SAMPLE_ROWS).min(input.rows());
    with_rows(index::sample(&mut run.rng(random::PLOT_ROWS), input.rows(), count).into_vec(), [])
}

/// Both, rising and each once.
pub(super) fn with_rows(mut rows: Vec<usize>, others: impl IntoIterator<Item = usize>) -> Vec<usize> {
    rows.extend(others);
    rows.sort_unstable();
    rows.dedup();
    rows
}

/// The shown rows that have a score and a residual.
struct Scene<'a> {
    eraser: &'a Eraser,
    density: &'a Density,
    /// Their numbers in the input.
    numbers: Vec<usize>,
    table: RecordBatch,
    rows: Rows,
    scores: RecordBatch,
    p_values: Vec<f64>,
    residuals: Mat<f64>,
}

impl Exploration {
    pub(super) fn new(
        input: &Input,
        (eraser, density): (&Eraser, &Density),
        shown: &Shown,
        run: &Run,
    ) -> Result<Self> {
        let (columns, run) = (eraser.columns(), &run.stage(random::REPORT, "report"));
        let results = [numbers(&shown.scores, "p_value")?, numbers(&shown.residuals, "residual_0")?];
        let kept: Vec<_> =
            (0..shown.rows.len()).filter(|&row| results.iter().all(|own| !own[row].is_nan())).collect();
        let (rows, scores, residuals) = (
            Vec::from_iter(kept.iter().map(|&row| shown.rows[row])),
            pick(&shown.scores, 0, &kept)?,
            pick(&shown.residuals, 0, &kept)?,
        );
        let residuals = (0..eraser.directions()).map(|axis| numbers(&residuals, &format!("residual_{axis}")));
        let table = input.rows_at(&rows, true, run)?;
        let scene = Scene {
            eraser,
            density,
            rows: columns.read(&table)?,
            p_values: numbers(&scores, "p_value")?,
            residuals: from_columns(rows.len(), &residuals.collect::<Result<Vec<_>>>()?),
            numbers: rows,
            table,
            scores,
        };
        let place = |row: &usize| scene.numbers.binary_search(row).ok();
        let (studio, id) =
            (Studio::new(input, &scene), columns.id().filter(|id| find(&scene.scores, id).is_ok()));
        let ids = match id {
            Some(id) => labels(&scene.scores, id)?.iter().map(|id| id.map(str::to_owned)).collect(),
            None => vec![None; scene.numbers.len()],
        };
        let ([before, after], directions) = directions::find(&scene, studio.as_ref(), run)?;
        Ok(Self {
            fingerprints: fingerprints(
                input,
                input.autoencoder().map_or(columns, Autoencoder::columns),
                id,
                run,
            )?,
            id_column: id.map(str::to_owned),
            all_rows: input.rows(),
            colours: colours::all(&scene),
            candidates: portraits::all(
                &scene,
                &Vec::from_iter(shown.candidates.iter().filter_map(place)),
                studio.as_ref(),
                run,
            )?,
            labels: shown.labelled.iter().filter_map(|(row, mark)| Some((place(row)?, *mark))).collect(),
            rows: scene.numbers.clone(),
            ids,
            before,
            after,
            directions,
        })
    }
}

/// Two for each row, with its id or else its number: of all its cells, whatever their roles, and of its features,
/// whatever else the table has.
fn fingerprints(input: &Input, columns: &Columns, id: Option<&str>, run: &Run) -> Result<Vec<String>> {
    let start = input.rows_at(&Vec::from_iter(0..input.rows().min(FINGERPRINTED)), false, run)?;
    let ids = id.and_then(|id| labels(&start, id).ok());
    let name = |row: usize| ids.as_ref().map_or(row.to_string(), |ids| ids.value(row).to_owned());
    let mut hashes = Vec::from_iter(
        (0..start.num_rows()).map(|row| [0, 1].map(|kind| xxh3_64_with_seed(name(row).as_bytes(), kind))),
    );
    for (field, column) in fields_of(&start) {
        let kinds = if columns.features().any(|own| own == field.name()) { 2 } else { 1 };
        for (row, hashes) in hashes.iter_mut().enumerate() {
            let cell = array_value_to_string(&column, row).unwrap_or_default();
            hashes[..kinds].iter_mut().for_each(|hash| *hash = xxh3_64_with_seed(cell.as_bytes(), *hash));
        }
    }
    Ok(hashes.concat().iter().map(|hash| format!("{hash:016x}")).collect())
}
