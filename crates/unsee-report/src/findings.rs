//! The section that leads the page of `discover`: the headline, the score distribution and the groups.

use maud::{Markup, html};
use unsee::{Findings, OutlierGroup};

use crate::{charts, sections};

/// The most members of a group that the page lists.
const LISTED_MEMBERS: usize = 8;

pub fn render_findings(findings: &Findings) -> Markup {
    let groups = html! {
        @for group in &findings.groups {
            tr {
                td { (group.group) }
                td { (group.row_count) }
                td.values { (group.description) }
                td.values { (list_members(group)) }
            }
        }
    };
    html! {
        section #findings {
            p.headline { (findings) }
            @if !findings.histogram.is_empty() {
                figure {
                    (charts::draw_score_histogram(&findings.histogram))
                    figcaption {
                        (charts::legend(&["rows by anomaly score", "expected background, at most"]))
                        (findings.describe_method())
                    }
                }
            }
            @if !findings.groups.is_empty() { (sections::table(&["Group", "Rows", "Deviation", "Members"], groups)) }
        }
    }
}

/// Returns the first few members of `group`, by id if there is one.
fn list_members(group: &OutlierGroup) -> String {
    let names = group.members.iter().enumerate().take(LISTED_MEMBERS).map(|(index, row)| {
        group.member_ids.as_ref().and_then(|ids| ids[index].clone()).unwrap_or_else(|| format!("row {row}"))
    });
    let ellipsis = (group.members.len() > LISTED_MEMBERS).then(|| "…".to_owned());
    names.chain(ellipsis).collect::<Vec<_>>().join(", ")
}
