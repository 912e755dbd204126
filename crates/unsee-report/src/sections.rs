//! The parts of the page. Maud escapes every name and value from the user's table.

use maud::{Markup, html};
use unsee::{Comparison, EraserSummary, Intake, Summary, TextTable, Verdict};

use crate::charts;

pub fn verdict(verdict: Verdict) -> Markup {
    let class = match verdict {
        Verdict::Removed => "good",
        Verdict::NotRemoved => "bad",
        _ => "mixed",
    };
    html! { strong class=(class) { (verdict) } }
}

pub fn table(header: &[&str], rows: Markup) -> Markup {
    html! { div.scrolls { table { thead { tr { @for name in header { th { (name) } } } } tbody { (rows) } } } }
}

pub fn text_table(TextTable { caption, cells }: &TextTable) -> Markup {
    let header: Vec<_> = cells[0].iter().map(String::as_str).collect();
    html! {
        p { (caption) }
        (table(&header, html! { @for line in &cells[1..] { tr { @for cell in line { td { (cell) } } } } }))
    }
}

pub fn audit(eraser: &EraserSummary) -> Markup {
    let audit = &eraser.audit;
    let factors = html! {
        @for factor in &audit.factors {
            tr {
                td { code { (factor.name) } }
                td { (factor.metric) }
                td { (format!("{:.2}", factor.chance)) }
                @for scores in factor.probe_texts() { td { (scores) } }
                td { (verdict(factor.verdict)) }
            }
        }
    };
    html! {
        h2 #audit { "What was removed, and what was kept" }
        @if audit.factors.is_empty() {
            p { "No known factors were given, so nothing was removed." }
        } @else {
            p {
                "How well a linear / an MLP / a spread probe reads each known factor, on " (audit.test_rows)
                " held-out rows. A factor is gone when all three are at chance."
            }
            (table(&["Factor", "Measure", "Chance", "Before", "Linear residual", "After", "Verdict"], factors))
            @for advice in audit.factors.iter().flat_map(|factor| &factor.advice) { p { (advice) } }
        }
        p { (audit.kept) " " (eraser.solver) }
    }
}

pub fn comparison(comparison: &Comparison) -> Markup {
    html! {
        h2 { "Against the truth" }
        (text_table(&TextTable { caption: comparison.to_string(), cells: comparison.cells() }))
    }
}

pub fn calibration(summary: &Summary) -> Markup {
    let percent = |share: f64| format!("{:.1}%", 100. * share);
    let rows = html! {
        @for bin in &summary.flatness {
            tr {
                td { code { (bin.factor) } }
                td { (bin.bin) }
                td { (bin.rows) }
                td { (percent(bin.below_10_percent)) }
                td { (percent(bin.below_1_percent)) }
            }
        }
    };
    html! {
        h2 { "Calibration" }
        p { (summary.density) }
        @if !summary.flatness.is_empty() {
            p { "A cut on the p-value should pass the same share of rows wherever the known factors lie." }
            (table(&["Factor", "Where", "Rows", "p ≤ 10%", "p ≤ 1%"], rows))
        }
    }
}

pub fn training(summary: &Summary) -> Markup {
    html! {
        h2 { "Training" }
        (charts::legend(&["training loss", "validation loss"]))
        div.charts {
            figure { (charts::losses(std::slice::from_ref(&summary.eraser.training))) figcaption { "Eraser" } }
            figure { (charts::losses(&summary.density.training)) figcaption { "Density of each fold" } }
        }
    }
}

pub fn columns(intake: &Intake) -> Markup {
    let roles = html! {
        @for (role, names) in intake.by_role() { tr { td { (role) } td.values { (names.join(", ")) } } }
    };
    html! {
        h2 { "The table" }
        (table(&["Role", "Columns"], roles))
        ul { @for remark in intake.remarks() { li { (remark) } } }
    }
}
