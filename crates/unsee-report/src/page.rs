//! What every page has around its body.

use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// The browser itself then refuses any request.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

pub fn page(table: &Path, body: Markup) -> String {
    let title = table.file_name().unwrap_or_default().to_string_lossy();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (title) " · unsee" }
                style { (PreEscaped(include_str!("../page/report.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}
