//! The page about an unfolder's closure.

use std::path::Path;

use maud::{Markup, html};
use unsee::stats::{Cuts, shares};
use unsee::{Estimate, Match, Ranks, Spectra, Spectrum, UnfolderSummary};

use crate::charts::{self, binned, legend, steps};
use crate::page::page;
use crate::sections::{columns, text_table};

/// The page about an unfolder that was fitted to a `table`.
pub fn render_closure(table: impl AsRef<Path>, summary: &UnfolderSummary) -> String {
    let closure = &summary.closure;
    let body = html! {
        p class=(if closure.failures().is_empty() { "good" } else { "bad" }) { (closure) }
        @if let Some(own) = &closure.independent {
            h2 { "Independent rows" }
            p { "Rows that the unfolder has not seen, unfolded and divided by their own truth. The bars are bootstrap errors." }
            (spectra(own))
        }
        @if let Some(own) = &closure.reweighted {
            h2 { "A reweighted truth" }
            p { "The same rows, with a slope and a bump in each target that the simulation does not have." }
            (spectra(own))
        }
        (matches("The true distribution", "Unfolded rows, divided by the table of the truth.", &closure.unfolded))
        (matches("Refolding", "Rows that are unfolded and folded again, divided by what was observed.", &closure.refolded))
        @if !closure.ranks.is_empty() {
            h2 { "Single events" }
            p { "The rank of each row's truth among its draws, over what a right posterior gives. A valley means draws that are too narrow." }
            div.charts { @for own in &closure.ranks { figure { (ranks(own)) figcaption { (own.name) } } } }
        }
        h2 { "Figures" }
        @for table in closure.tables() { (text_table(&table)) }
        h2 { "Training" }
        (legend(&["training loss", "validation loss"]))
        div.charts { @for run in summary.training.chunks(1) { figure { (charts::losses(run)) } } }
        (columns(&summary.intake))
        footer { "unsee " (summary.version) ", seed " (summary.seed) }
    };
    page(table.as_ref(), body)
}

fn spectra(spectra: &Spectra) -> Markup {
    let chart = |own: &Spectrum| {
        let truth = || own.truth.iter().flatten();
        let ratios = |estimate: &Estimate, colour| {
            let bins = estimate.counts.iter().zip(&estimate.errors).zip(truth());
            steps(bins.map(|((count, error), truth)| [count / truth, error / truth]), colour)
        };
        let prior = steps(own.simulation.iter().zip(truth()).map(|(count, truth)| [count / truth, 0.]), 2);
        binned(&own.cuts, [ratios(&own.unfolded, 0), ratios(&own.bayes, 1), prior])
    };
    html! {
        (legend(&["unfolded", "iterative Bayes", "the simulation"]))
        div.charts { @for own in &spectra.targets { figure { (chart(own)) figcaption { (own.name) } } } }
    }
}

fn matches(heading: &str, text: &str, matches: &[Match]) -> Markup {
    let chart = |own: &Match| {
        let noise = (own.noise / 250.).sqrt();
        let bins = shares(&own.drawn).into_iter().zip(shares(&own.held));
        binned(&own.cuts, [steps(bins.map(|(drawn, held)| [drawn / held, noise]), 0)])
    };
    html! {
        @if !matches.is_empty() {
            h2 { (heading) }
            p { (text) " The bars are the noise of a bin of average size." }
            div.charts { @for own in matches { figure { (chart(own)) figcaption { (own.name) } } } }
        }
    }
}

fn ranks(ranks: &Ranks) -> Markup {
    let bins = ranks.shares.len() as f64;
    let cuts = Cuts((1..ranks.shares.len()).map(|cut| cut as f64 / bins).collect());
    let noise = ((bins - 1.) / ranks.effective_rows).sqrt();
    binned(&cuts, [steps(ranks.shares.iter().map(|share| [share * bins, noise]), 0)])
}
