//! The page about a calibrated score.

use std::path::Path;

use maud::{Markup, html};
use unsee::stats::shares;
use unsee::{CalibratorSummary, FactorSpectra, Selection};

use crate::charts::{binned, legend, steps};
use crate::page::page;
use crate::sections::{columns, text_table};

/// The page about what cuts do to a `table`.
pub fn render_sculpting(
    table: impl AsRef<Path>,
    CalibratorSummary { intake, sculpting, .. }: &CalibratorSummary,
) -> String {
    let body = html! {
        (text_table(&sculpting.table()))
        @for factor in &sculpting.factors {
            h2 { (factor.name) }
            p {
                "The spectrum after each cut, divided by that before it. The bars are what chance would do."
                @if let Some(levels) = &factor.levels { " From the left, the bins are " (levels.join(", ")) "." }
            }
            (legend(&["cut on the p-value", "cut on the score"]))
            div.charts {
                @for own in &factor.selections {
                    figure { (chart(factor, own)) figcaption { "The strangest " (100. * own.efficiency) "%" } }
                }
            }
        }
        (columns(intake))
    };
    page(table.as_ref(), body)
}

fn chart(factor: &FactorSpectra, selection: &Selection) -> Markup {
    let ratios = |passing: &[f64], bars: f64, colour| {
        let bins = shares(passing).into_iter().zip(shares(&factor.all));
        steps(
            bins.map(|(after, before)| [after / before, bars / (before * selection.rows as f64).sqrt()]),
            colour,
        )
    };
    binned(&factor.cuts, [ratios(&selection.passing, 1., 0), ratios(&selection.passing_by_score, 0., 1)])
}
