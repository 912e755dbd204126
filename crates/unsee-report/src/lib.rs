//! Results as HTML pages, each of which is one file that needs no network.
//!
//! ```no_run
//! let table = unsee::io::Reader::open("jets.parquet")?.read_all()?;
//! let found = unsee::discover(&table, &unsee::Settings::default(), &unsee::Run::seeded(0))?;
//! std::fs::write("report.html", unsee_report::render("jets.parquet", &found.summary))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod charts;
mod closure;
mod discovery;
mod explorer;
mod findings;
mod page;
mod remainder;
mod sculpting;
mod sections;

pub use self::closure::render_closure;
pub use self::discovery::{Hints, render, render_reranking, render_with};
pub use self::sculpting::render_sculpting;
