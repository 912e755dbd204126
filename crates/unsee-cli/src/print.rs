//! Results as text for the terminal.

use unsee::stats::figure;
use unsee::{
    CalibratorSummary, ColumnSummary, Comparison, DensitySummary, EraserSummary, Findings, Intake, Material,
    Summary, Tally, TextTable, UnfolderSummary,
};

/// How many names of one role are listed, and how many candidates.
const NAMES: usize = 24;
const CANDIDATES: usize = 5;

/// Rows of cells, indented and in aligned columns.
fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    table.trim_fmt() + "\n"
}

/// Those that have any lines, each under its caption.
pub(crate) fn tables(tables: impl IntoIterator<Item = TextTable>) -> String {
    let filled = tables.into_iter().filter(|own| own.cells.len() > 1);
    filled.map(|own| format!("{}\n{}", own.caption, table(own.cells))).collect()
}

fn intake(intake: &Intake) -> String {
    let lines = intake.by_role().into_iter().map(|(role, names)| {
        let list = match names.len() {
            ..=NAMES => names.join(", "),
            count => format!("{}, ..., {} ({count} columns)", names[..3].join(", "), names[count - 1]),
        };
        vec![role.to_string(), list]
    });
    let remarks = intake.remarks();
    let more = (remarks.len() > NAMES)
        .then(|| format!("... and {} more; see `unsee inspect`.", remarks.len() - NAMES));
    let remarks: String = remarks.into_iter().take(NAMES).chain(more).map(|remark| remark + "\n").collect();
    let source =
        intake.sampled_from.map_or(String::new(), |rows| format!(", a uniform sample of all {rows}"));
    let unused = match intake.set_aside.iter().map(|each| each.rows).sum::<usize>() {
        0 => String::new(),
        rows => format!(", of which {rows} are set aside"),
    };
    format!("Read {} rows{source}{unused}.\n{}{remarks}", intake.rows, table(lines))
}

/// How a table was read, and then the `result` of a fit to it.
pub fn fit(read: &Intake, result: &impl std::fmt::Display) -> String {
    format!("{}\n{}\n", intake(read), result.to_string().trim_end())
}

/// The closure tests.
pub fn closure(summary: &UnfolderSummary) -> String {
    fit(&summary.intake, &format!("{}\n{}", tables(summary.closure.tables()), summary.closure))
}

/// What cuts do.
pub fn calibration(summary: &CalibratorSummary) -> String {
    fit(&summary.intake, &tables([summary.sculpting.table()]))
}

pub(crate) fn compression(material: &Material) -> String {
    material.compression.as_ref().map_or(String::new(), |summary| format!("{summary}\n"))
}

pub(crate) fn inspection(rows: usize, columns: &[ColumnSummary]) -> String {
    let header = ["column", "type", "missing", "suspect", "role", "taken as"].map(String::from);
    let lines = columns.iter().map(|ColumnSummary { name, stored_as, role, missing, suspect, treatment }| {
        vec![
            name.clone(),
            stored_as.clone(),
            missing.to_string(),
            suspect.join(", "),
            role.to_string(),
            treatment.join(", "),
        ]
    });
    format!("{rows} rows, {} columns\n{}", columns.len(), table(std::iter::once(header.into()).chain(lines)))
}

/// The audit, and the solver.
pub fn eraser(summary: &EraserSummary) -> String {
    let audit = &summary.audit;
    let header =
        ["factor", "measure", "chance", "before", "linear residual", "after", "verdict"].map(String::from);
    let factors = audit.factors.iter().map(|factor| {
        let start = [factor.name.clone(), factor.metric.to_string(), format!("{:.2}", factor.chance)];
        [&start[..], &factor.probe_texts(), &[factor.verdict.to_string()]].concat()
    });
    let unused = audit.kept.unused_columns.iter().take(NAMES);
    let unused: Vec<_> =
        unused.map(|column| format!("{} {:.2}", column.name, column.predicted.max(0.))).collect();
    let unused = if unused.is_empty() {
        String::new()
    } else {
        format!("How well the residual predicts unused columns, from 0 to 1: {}.\n", unused.join(", "))
    };
    let advice: String =
        audit.factors.iter().flat_map(|factor| &factor.advice).map(|text| format!("{text}\n")).collect();
    let window = summary.window_share.map_or(String::new(), |share| {
        format!("The sidebands imply {} rows in the window for each row outside it.\n", figure(share))
    });
    format!(
        "Verdict: {}. Linear / MLP / spread probes on {} held-out rows:\n{}{advice}{}\n{unused}{}\n{window}",
        audit.verdict,
        audit.test_rows,
        table(std::iter::once(header.into()).chain(factors)),
        audit.kept,
        summary.solver,
    )
}

/// The likelihood, and any comparison.
pub fn density(summary: &DensitySummary) -> String {
    format!("{summary}\n{}", comparison(summary.comparison.as_ref()))
}

pub(crate) fn bound(samples: usize) -> String {
    format!("log_density is a lower bound (importance samples: {samples}); more --samples tighten it.\n")
}

pub(crate) fn comparison(comparison: Option<&Comparison>) -> String {
    comparison.map_or(String::new(), |comparison| format!("{comparison}\n{}", table(comparison.cells())))
}

fn format_findings(findings: &Findings) -> String {
    format!("{findings}\n{}\n", findings.describe_method())
}

pub(crate) fn discovery(summary: &Summary) -> String {
    let header = ["row", "id", "p-value", "score", "drivers"].map(String::from);
    let candidates = summary.candidates.iter().take(CANDIDATES).map(|each| {
        vec![
            each.row.to_string(),
            each.id.clone().unwrap_or_default(),
            figure(each.p_value),
            figure(each.score),
            each.drivers.join(", "),
        ]
    });
    let sections = [
        format_findings(&summary.findings),
        intake(&summary.intake),
        eraser(&summary.eraser),
        density(&summary.density)
            + &summary.truth.as_ref().map_or(String::new(), |truth| format!("{truth}\n")),
        format!("The highest-ranked rows:\n{}", table(std::iter::once(header.into()).chain(candidates))),
    ];
    sections.join("\n")
}

/// Nothing, if every row went as usual.
pub(crate) fn tally(tally: &Tally) -> String {
    let notes = [
        (tally.failed, "have no result; the column 'reason' says why"),
        (
            tally.with_unknown_factors,
            "have a missing known factor or given cell, or an unseen level, which was taken as unknown",
        ),
    ];
    notes
        .iter()
        .filter(|(rows, _)| *rows > 0)
        .map(|(rows, note)| format!("{rows} of {} rows {note}.\n", tally.rows))
        .collect()
}
