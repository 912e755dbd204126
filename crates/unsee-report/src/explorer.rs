//! The parts of a page that its script fills in, and that script with its data.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use maud::{Markup, PreEscaped, html};
use unsee::Exploration;

/// Each after those that it imports.
const MODULES: [&str; 7] = [
    include_str!("../page/dom.js"),
    include_str!("../page/csv.js"),
    include_str!("../page/labels.js"),
    include_str!("../page/portrait.js"),
    include_str!("../page/candidates.js"),
    include_str!("../page/maps.js"),
    include_str!("../page/main.js"),
];

/// `rerank` is what the reader runs with the saved labels.
pub fn candidates(heading: &str, rerank: Option<&str>) -> Markup {
    html! {
        section #candidates {
            h2 { (heading) }
            div.toolbar {
                span.keys { kbd { "j" } kbd { "k" } " move " kbd { "y" } " interesting " kbd { "n" } " ordinary " kbd { "u" } " no label" }
                span #tally role="status" {}
                button #save-labels { "Save labels" }
                button #load-labels { "Load labels" }
                input #labels-file type="file" accept=".csv" hidden;
            }
            noscript { p { "The candidates and the maps need JavaScript." } }
            div.explorer { div #list {} div #portrait {} }
            p.note {
                "A p-value is the share of rows that are at least as strange, given their known factors. Some rows always "
                "come first, so a small one is a reason to look and not yet a discovery. Rows count from 0."
            }
            @if let Some(command) = rerank {
                p.note { "Once some labels are saved, this ranks all rows by them: " code.command { (command) } }
            }
        }
    }
}

pub fn maps(exploration: &Exploration) -> Markup {
    html! {
        h3 { "Maps" }
        p.note {
            (exploration.rows.len()) " of " (exploration.all_rows) " rows, with the candidates ringed. A good residual is one "
            "round cloud with no clusters, so look for colours that change across it. Drag to select rows."
        }
        div.toolbar {
            label { "Colour " select #colour {} }
            label { "Across " select #across {} }
            label { "Up " select #up {} }
            span #selected role="status" {}
            button #export-selection disabled { "Export selection" }
        }
        div.maps {
            figure { figcaption { "Before removal: principal axes of the features" } div #map-before {} }
            figure { figcaption { "After: the directions of the residual that matter most" } div #map-after {} }
        }
        div #legend {}
    }
}

/// The data are gzipped JSON in Base64, so no text of the user's can end the element. The modules share one scope.
pub fn script(exploration: &Exploration) -> Markup {
    let mut packed = GzEncoder::new(Vec::new(), Compression::new(3));
    let json = serde_json::to_vec(exploration).expect("an exploration has no maps");
    let packed = packed.write_all(&json).and_then(|()| packed.finish()).expect("memory takes any bytes");
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    let source = Vec::from_iter(lines.map(|line| line.trim_start_matches("export "))).join("\n");
    html! {
        style { (PreEscaped(include_str!("../page/uplot/uPlot.min.css"))) }
        script #data type="application/octet-stream" { (BASE64_STANDARD.encode(packed)) }
        script { (PreEscaped(include_str!("../page/uplot/uPlot.iife.min.js"))) }
        script type="module" { (PreEscaped(source)) }
    }
}
