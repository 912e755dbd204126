//! Columns as a few shades.

use arrow::array::RecordBatch;
use rayon::prelude::*;
use serde::Serialize;

use super::Scene;
use crate::columns::{Factor, FactorKind};
use crate::stats::{Cuts, figure, range};

/// The most columns, shades of a quantity, and levels that are told apart.
const COLUMNS: usize = 100;
const SHADES: usize = 32;
const LEVELS: usize = 10;

/// One column's colour in each row.
#[derive(Clone, Debug, Serialize)]
pub struct Colouring {
    /// The column.
    pub name: String,
    /// Whether it is a quantity, whose shades are equally filled.
    pub is_ordered: bool,
    /// The levels, or the ten commonest; or the least value of each shade, and then the greatest of all.
    pub legend: Vec<String>,
    /// A letter for each row: `A` for the first shade or level, and so on, and a space for none.
    pub codes: String,
}

/// The known factors, the p-value and the score, the unused columns, and then the features.
pub(super) fn all(scene: &Scene) -> Vec<Colouring> {
    let columns = scene.eraser.columns();
    let fields = scene.table.schema_ref().fields().iter().filter(|field| !field.data_type().is_nested());
    let mut names: Vec<_> =
        fields.map(|field| field.name().as_str()).filter(|name| Some(*name) != columns.id()).collect();
    names.sort_by_key(|name| {
        (!columns.known().any(|own| own == *name), columns.features().any(|own| own == *name))
    });
    let mut sources: Vec<_> = names.into_iter().take(COLUMNS).map(|name| (&scene.table, name)).collect();
    let known = columns.known().count().min(sources.len());
    sources.splice(known..known, [(&scene.scores, "p_value"), (&scene.scores, "score")]);
    sources.into_par_iter().filter_map(|(table, name)| colouring(table, name)).collect()
}

fn colouring(table: &RecordBatch, name: &str) -> Option<Colouring> {
    let factor = Factor::by_content(table, name).ok()?;
    let codes = factor.read(table).ok()?;
    let (legend, shades): (Vec<_>, Vec<_>) = match &factor.kind {
        FactorKind::Category(levels) => {
            let counts = Cuts::of_levels(levels.0.len()).count(codes.iter().map(|&code| (code, 1.)));
            let mut order = Vec::from_iter(0..counts.len());
            if order.len() > LEVELS {
                order.sort_by(|&a, &b| counts[b].total_cmp(&counts[a]));
                order.truncate(LEVELS);
            }
            let shades =
                codes.iter().map(|&code| order.iter().position(|&level| level as f64 == code)).collect();
            (order.iter().map(|&level| levels.0[level].clone()).collect(), shades)
        }
        FactorKind::Continuous { .. } => {
            let values: Vec<_> = codes.iter().map(|&code| factor.value(code)).collect();
            let (cuts, [least, most]) = (Cuts::even(&values, SHADES), range(&values)?);
            let legend = [&[least], &cuts.0[..], &[most]].concat().into_iter().map(figure).collect();
            (legend, values.iter().map(|&value| (!value.is_nan()).then(|| cuts.bin(value))).collect())
        }
    };
    let codes =
        shades.into_iter().map(|shade| shade.map_or(' ', |shade| char::from(b'A' + shade as u8))).collect();
    Some(Colouring {
        name: name.to_owned(),
        is_ordered: matches!(factor.kind, FactorKind::Continuous { .. }),
        legend,
        codes,
    })
}
