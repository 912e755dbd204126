//! What is left once the known factors are removed: the columns that it predicts, and its directions.

use maud::{Markup, html};
use unsee::{Direction, Role, Summary};

use crate::charts;
use crate::sections::table;

/// A profile of up to so many features has a bar for each of its largest. A longer one is a line.
const MOST_NAMED: usize = 40;
const BARS: usize = 8;
/// The most unused columns that are listed.
const LISTED: usize = 20;
/// A column that is predicted less well than this is not worth removing.
pub const NOTICEABLE: f64 = 0.05;

pub fn unused(summary: &Summary, removal: &dyn Fn(&str) -> String) -> Markup {
    let columns = &summary.eraser.audit.kept.unused_columns;
    let all = summary
        .intake
        .columns
        .iter()
        .filter(|column| {
            matches!(column.role, Role::Unused | Role::Kept) && !column.name.ends_with("_log_variance")
        })
        .count();
    let rows = html! {
        @for column in columns.iter().take(LISTED) {
            tr {
                td { code { (column.name) } }
                td { meter value=(column.predicted.max(0.)) {} " " (format!("{:.2}", column.predicted.max(0.))) }
                td.values { code.command { (removal(&column.name)) } }
            }
        }
    };
    html! {
        @if !columns.is_empty() {
            h3 { "Columns that no model saw" }
            p.note {
                "How well the residual predicts each on held-out rows: R², or for a category the share of the way from "
                "chance to no mistakes. A high one names something that is left."
            }
            div #unused { (table(&["Column", "Predicted", "To remove it next"], rows)) }
        }
        @if columns.len() > LISTED { p.note { (columns.len() - LISTED) " more are predicted less well; summary.json has them." } }
        @if all > columns.len() {
            p.note {
                (all - columns.len()) " of " (all) " unused columns were not probed: they are lists or free text, have "
                "under 30 held-out values, or are too many for so many features."
            }
        }
    }
}

pub fn directions(directions: &[Direction]) -> Markup {
    let are_images = directions.iter().any(|direction| !direction.strip.is_empty());
    html! {
        h3 { "The directions that matter most" }
        p.note {
            @if are_images { "Generated: one ordinary image, moved from −3 to 3 deviations along each direction of the residual. " }
            @else { "How many deviations each feature moves, for one along each direction of the residual. " }
            "Check that a direction repeats with another seed."
        }
        div.directions.strips[are_images] {
            @for (index, direction) in directions.iter().enumerate() {
                figure {
                    figcaption { "Direction " (index + 1) ": " (format!("{:.1}", 100. * direction.variance)) "% of the variance" }
                    @if are_images { div.strip { @for picture in &direction.strip { img src=(picture.0) alt=""; } } }
                    @else { (profile(&direction.profile)) }
                }
            }
        }
    }
}

fn profile(profile: &[(String, f64)]) -> Markup {
    let mut largest: Vec<_> = profile.iter().collect();
    largest.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    html! {
        @if profile.len() > MOST_NAMED { (charts::series(profile.iter().map(|(_, change)| *change))) }
        div.bars {
            @for (name, change) in largest.into_iter().take(if profile.len() > MOST_NAMED { 3 } else { BARS }) {
                code { (name) }
                span.track { span.falls[*change < 0.] style=(format!("width: {:.1}%", 50. * change.abs().min(1.))) {} }
                span { (format!("{change:+.2}")) }
            }
        }
    }
}
