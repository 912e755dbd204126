//! The command that calibrates any score.

use std::path::Path;

use anyhow::Result;
use unsee::io::check_output;
use unsee::{Calibrator, CalibratorSettings, Input, Run, Shard};

use crate::arguments::Table;
use crate::print;
use crate::reading::open_table;
use crate::reports::Reports;

/// The roles of the `settings` are taken from `table`.
pub fn calibrate(
    table: &Table,
    settings: CalibratorSettings,
    reference: Option<&Path>,
    output: &Path,
    run: &Run,
) -> Result<String> {
    let reports = Reports::beside(output);
    let inputs: Vec<_> =
        [Some(&*table.data), table.join.as_deref(), reference].into_iter().flatten().collect();
    reports.paths().into_iter().chain([output]).try_for_each(|path| check_output(path, &inputs))?;
    let (input, roles) = open_table(table, run)?;
    let reference = reference.map(|path| Input::open(path, &[], run)).transpose()?;
    let settings = CalibratorSettings { roles, ..settings };
    let (calibrator, summary) =
        Calibrator::fit_file(&input, reference.as_ref(), &settings, table.max_rows, run)?;
    let p_values = |first, table: &_| calibrator.p_values(table, first);
    let tally = unsee::map_placed_file(&input, Shard::ALL, output, calibrator.columns(), p_values, run)?;
    reports.commit(&summary, &unsee_report::render_sculpting(input.path(), &summary), [])?;
    Ok(reports.after(&(print::calibration(&summary) + &print::tally(&tally))))
}
