//! The page of the main job, and that of a new ranking.

use std::path::Path;

use maud::{Markup, html};
use unsee::{Exploration, Intake, Summary};

use crate::findings::render_findings;
use crate::page::page;
use crate::remainder::{self, NOTICEABLE};
use crate::{explorer, sections};

/// What a page tells its reader to run next.
pub struct Hints<'a> {
    /// The command that also removes this column.
    pub removal: &'a dyn Fn(&str) -> String,
    /// The one that learns from saved labels.
    pub rerank: String,
}

/// The page about what [`unsee::discover`] found in a `table`.
pub fn render(table: impl AsRef<Path>, summary: &Summary) -> String {
    let removal = |column: &str| format!("Add {column} to the known factors");
    render_with(table, summary, &Hints { removal: &removal, rerank: "unsee::rerank".into() })
}

/// As [`render`], with the commands of one way of using unsee.
pub fn render_with(table: impl AsRef<Path>, summary: &Summary, hints: &Hints) -> String {
    let exploration = summary.exploration.as_ref();
    let body = html! {
        (render_findings(&summary.findings))
        (overview(summary))
        @if exploration.is_some() { (explorer::candidates("The oddest rows", Some(&hints.rerank))) }
        h2 #left { "What is left" }
        (remainder::unused(summary, hints.removal))
        @if let Some(own) = exploration { (explorer::maps(own)) (remainder::directions(&own.directions)) }
        (sections::audit(&summary.eraser))
        @if let Some(comparison) = &summary.density.comparison { (sections::comparison(comparison)) }
        (sections::calibration(summary))
        (sections::training(summary))
        (sections::columns(&summary.intake))
        footer { "unsee " (summary.version) ", seed " (summary.seed) }
        @if let Some(own) = exploration { (explorer::script(own)) }
    };
    page(table.as_ref(), body)
}

/// The page of the rows that [`unsee::rerank`] suggests next.
pub fn render_reranking(table: impl AsRef<Path>, exploration: &Exploration) -> String {
    let body = html! {
        p { "These rows have no label yet, and are the most promising by " (exploration.labels.len()) " that have." }
        (explorer::candidates("The next rows", None))
        h2 #left { "What is left" }
        (explorer::maps(exploration))
        (explorer::script(exploration))
    };
    page(table.as_ref(), body)
}

fn overview(summary: &Summary) -> Markup {
    let (Intake { rows, set_aside, sampled_from, warnings, .. }, audit) =
        (&summary.intake, &summary.eraser.audit);
    let unscored: usize = set_aside.iter().map(|each| each.rows).sum();
    let left: Vec<_> =
        audit.kept.unused_columns.iter().take(3).filter(|own| own.predicted >= NOTICEABLE).collect();
    html! {
        div.overview {
            div {
                a href="#audit" { "Removed" }
                @if audit.factors.is_empty() { p { "No known factors were given, so nothing was removed." } }
                @for factor in &audit.factors { p { code { (factor.name) } ": " (sections::verdict(factor.verdict)) } }
            }
            div {
                a href="#left" { "Left" }
                p {
                    (audit.kept.directions) " directions"
                    @if let Some(first) = summary.exploration.as_ref().and_then(|own| own.directions.first()) {
                        ", of which the first moves " (format!("{:.0}", 100. * first.variance)) "% of the variance"
                    }
                    ". "
                    @if left.is_empty() { @if !audit.kept.unused_columns.is_empty() { "They predict no unused column." } } @else {
                        "They predict "
                        @for (index, column) in left.iter().enumerate() {
                            @if index > 0 { ", " }
                            code { (column.name) } (format!(" ({:.2})", column.predicted))
                        }
                        ", which no model saw."
                    }
                }
            }
            div {
                a href="#candidates" { "Odd" }
                p {
                    @if let Some(all) = sampled_from { "All " (all) " rows were ranked, by models of a uniform sample of " (rows) ". " }
                    @else { (rows - unscored) " of " (rows) " rows were ranked, each by a model that had not seen it. " }
                    @if let Some(first) = summary.candidates.first() {
                        "The highest-ranked is " @if let Some(id) = &first.id { code { (id) } } @else { "row " (first.row) } "."
                    }
                }
                @if let Some(truth) = &summary.truth { p { (truth) } }
            }
        }
        @for warning in warnings { p.mixed { "Warning: " (warning) } }
    }
}
