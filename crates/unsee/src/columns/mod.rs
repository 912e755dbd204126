//! Column roles, and cells to numbers and back.

mod cells;
mod codes;
mod describe;
mod factor;
mod feature;
mod ids;
mod image;
mod known;
mod levels;
mod names;
mod output;
mod period;
mod quantity;
mod roles;
mod rows;
mod sentinels;
mod shift;
mod units;
mod weights;

use arrow::array::RecordBatch;
use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use self::cells::{doubles, labels, latents, lists, numbers, singles};
pub use self::describe::ColumnSummary;
pub(crate) use self::describe::describe;
pub(crate) use self::factor::{Factor, FactorKind};
use self::feature::{Element, Feature, FeatureKind, is_common};
pub(crate) use self::ids::{ROW_NUMBER, is_named_as_id, is_surely_id, obvious_id};
pub(crate) use self::image::Pixels;
pub(crate) use self::known::Known;
use self::levels::Levels;
pub(crate) use self::names::{alike, alike_any, find, find_if_present, list_of, matching_names};
pub(crate) use self::output::{NamedColumns, assemble, distinct, fields_of, in_pieces, named, with_columns};
use self::quantity::Quantity;
use self::roles::sole_image;
pub use self::roles::{Role, Roles};
pub use self::rows::MIN_ROWS;
pub(crate) use self::rows::Rows;
pub(crate) use self::shift::MIN_SHIFT_ROWS;
pub use self::weights::WeightSummary;
pub(crate) use self::weights::signed_weights;
use crate::Result;
use crate::error::fail;
use crate::matrix::columns_mut;

const MOST_FEATURES: usize = 4096;
/// Added to the name of a column of a VAE's means, this names their log-variances.
pub(crate) const LOG_VARIANCE: &str = "_log_variance";

/// The columns that a model reads, by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Columns {
    features: Vec<Feature>,
    /// Whether rare gaps are common when taken together. They then share the last flag; if not, a row with
    /// one cannot be used.
    pub(crate) pools_gaps: bool,
    pub(crate) known: Known,
    pub(crate) id: Option<String>,
    /// Whether `id` is [`ROW_NUMBER`], which is made up where a table lacks it.
    numbers_rows: bool,
    keep: Vec<String>,
}

impl Columns {
    /// Learns how to read the columns of `table`, which have the `assigned` roles.
    pub(crate) fn fit(table: &RecordBatch, roles: &Roles, assigned: &[Role]) -> Result<Self> {
        let names = || table.schema_ref().fields().iter().map(|field| field.name()).zip(assigned);
        let named = |role| names().filter(move |(_, own)| **own == role).map(|(name, _)| name.clone());
        let factors = names().filter_map(|(name, role)| match role {
            Role::Category => Some(Factor::category(table, name, roles)),
            Role::Continuous => Some(Factor::continuous(table, name, roles)),
            _ => None,
        });
        let factors = factors.collect::<Result<_>>()?;
        let (features, pools_gaps) = match sole_image(table, assigned) {
            Some(name) => (vec![Feature::image(table, name, roles)?], false),
            None => fit_features(table, &named(Role::Feature).collect::<Vec<_>>(), roles)?,
        };
        let flags = features
            .iter()
            .flat_map(|feature| &feature.elements)
            .map(|element| element.gaps.len())
            .sum::<usize>()
            + usize::from(pools_gaps);
        let known = Known { factors, flags };
        let mut columns =
            Self { features, pools_gaps, known, id: None, numbers_rows: false, keep: Vec::new() };
        columns.carry(table, roles, assigned)?;
        Ok(columns)
    }

    /// Takes the id and the kept columns from `table`. A column of any other role can be kept too.
    pub(crate) fn carry(&mut self, table: &RecordBatch, roles: &Roles, assigned: &[Role]) -> Result<()> {
        let names = || table.schema_ref().fields().iter().map(|field| field.name()).zip(assigned);
        self.numbers_rows = assigned.contains(&Role::RuinedId) && !assigned.contains(&Role::Id);
        let id = names().find(|(_, role)| **role == Role::Id).map(|(name, _)| name.clone());
        self.id = id.or(self.numbers_rows.then(|| ROW_NUMBER.to_owned()));
        let kept = matching_names(table, &roles.keep)?;
        let keep = names().filter(|(name, role)| kept.contains(name) && **role != Role::Id);
        self.keep = keep.map(|(name, _)| name.clone()).collect();
        Ok(())
    }

    /// Copies this column to outputs too.
    pub(crate) fn also_keep(&mut self, name: &str) {
        if !self.keep.iter().any(|own| alike(own, name)) {
            self.keep.push(name.to_owned());
        }
    }

    /// The names of the feature columns.
    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.features.iter().map(|feature| feature.name.as_str())
    }

    /// The images, if they are the one feature.
    pub(crate) fn image(&self) -> Option<Pixels> {
        if let FeatureKind::Image(pixels) = self.features.first()?.kind { Some(pixels) } else { None }
    }

    /// The names of the known factors.
    pub fn known(&self) -> impl Iterator<Item = &str> {
        self.known.factors.iter().map(|factor| factor.name.as_str())
    }

    /// The name of the id column.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The names of the columns that are copied to outputs when they are present: the id, then the kept ones.
    pub fn carried(&self) -> impl Iterator<Item = &str> {
        self.id.iter().chain(&self.keep).map(String::as_str)
    }

    /// The names of the columns that hold labels: the id and the categories.
    pub fn labels(&self) -> Vec<&str> {
        let factors =
            self.known.factors.iter().filter(|factor| matches!(factor.kind, FactorKind::Category(_)));
        let features =
            self.features.iter().filter(|feature| matches!(feature.kind, FeatureKind::Category(_)));
        let names = self
            .id
            .iter()
            .chain(factors.map(|factor| &factor.name))
            .chain(features.map(|feature| &feature.name));
        names.map(String::as_str).collect()
    }

    /// Whether a model may read the column of this name.
    pub fn reads(&self, name: &str) -> bool {
        self.wanted()(name)
    }

    /// The same test, for many names.
    pub(crate) fn wanted(&self) -> impl Fn(&str) -> bool {
        let is_own = alike_any(self.features().chain(self.known()).chain(self.carried()));
        // Images are found under any name.
        move |name| {
            self.image().is_some()
                || is_own(name)
                || is_own(name.trim_end_matches(LOG_VARIANCE))
                || list_of(name).is_some_and(&is_own)
        }
    }

    /// Each column of [`Rows::features`]: its feature, and which element of that it is.
    fn elements(&self) -> impl Iterator<Item = (&Feature, usize, &Element)> {
        self.features.iter().flat_map(|feature| {
            feature
                .elements
                .iter()
                .cycle()
                .take(feature.width())
                .enumerate()
                .map(move |(i, element)| (feature, i, element))
        })
    }

    /// The number of levels of each column of [`Rows::features`] that is a category.
    pub(crate) fn levels(&self) -> Vec<Option<usize>> {
        let levels = |feature: &Feature| match &feature.kind {
            FeatureKind::Category(levels) => Some(levels.0.len()),
            _ => None,
        };
        self.elements().map(|(feature, ..)| levels(feature)).collect()
    }

    /// Each column of [`Rows::features`] that has common gaps, and where their flags lie in [`Rows::known`].
    pub(crate) fn gap_flags(&self) -> Vec<(usize, std::ops::Range<usize>)> {
        let mut end = self.known.factors.len();
        let flags = self.elements().map(|(.., element)| {
            end += element.gaps.len();
            end - element.gaps.len()..end
        });
        flags.enumerate().filter(|(_, flags)| !flags.is_empty()).collect()
    }

    /// Whether a number in a column of [`Rows::features`] stands in place of a measurement.
    pub(crate) fn is_sentinel(&self, column: usize) -> impl Fn(f64) -> bool {
        let quantity = self.elements().nth(column).map(|(.., element)| &element.quantity);
        move |value| value.is_finite() && quantity.is_some_and(|quantity| quantity.read(value).is_err())
    }

    /// The levels of a feature that is a category.
    pub(crate) fn levels_of(&self, feature: usize) -> Option<Vec<String>> {
        if let FeatureKind::Category(levels) = &self.features[feature].kind {
            Some(levels.0.clone())
        } else {
            None
        }
    }

    /// The name of a column of [`Rows::features`].
    pub(crate) fn name(&self, column: usize) -> Option<String> {
        self.elements().nth(column).map(|(feature, index, _)| feature.element_name(index))
    }

    /// All those names.
    pub(crate) fn names(&self) -> Vec<String> {
        self.elements().map(|(feature, index, _)| feature.element_name(index)).collect()
    }

    /// A column's name, and one of the column's numbers as text.
    pub(crate) fn show(&self, column: usize, value: f64) -> Option<(String, String)> {
        let (feature, index, element) = self.elements().nth(column)?;
        let text = match &feature.kind {
            FeatureKind::Category(levels) => {
                levels.0.get(value as usize).map_or("a new level", String::as_str).into()
            }
            _ => crate::stats::figure(element.quantity.write(value)),
        };
        Some((feature.element_name(index), text))
    }

    /// Features as the user sees them, with periodic ones wrapped into their range.
    pub(crate) fn in_user_units(&self, mut features: Mat<f64>) -> Mat<f64> {
        for ((.., element), cells) in self.elements().zip(columns_mut(&mut features)) {
            element.quantity.write_each(cells);
        }
        features
    }

    /// Features as columns. `gaps` are put back where they were.
    pub(crate) fn write_features(&self, features: Mat<f64>, gaps: &[rows::GapCell]) -> Result<NamedColumns> {
        let mut features = self.in_user_units(features);
        gaps.iter().for_each(|gap| features[(gap.row, gap.column)] = gap.value);
        let mut end = 0;
        let written = self.features.iter().map(|feature| {
            end += feature.width();
            feature.write(&features, end - feature.width())
        });
        written.collect()
    }

    /// Those, and then the known factors.
    pub(crate) fn write(
        &self,
        features: Mat<f64>,
        known: &Mat<f64>,
        gaps: &[rows::GapCell],
    ) -> Result<NamedColumns> {
        Ok([self.write_features(features, gaps)?, self.known.write(known)?].concat())
    }
}

/// The features, and whether to pool their rare gaps.
fn fit_features(table: &RecordBatch, names: &[String], roles: &Roles) -> Result<(Vec<Feature>, bool)> {
    let is_spread = |name: &&String| {
        name.strip_suffix("_0")
            .and_then(|list| list.strip_suffix(LOG_VARIANCE))
            .is_some_and(|means| names.contains(&format!("{means}_0")))
    };
    if let Some(name) = names.iter().find(is_spread) {
        fail!(
            Table,
            "'{name}' is part of a VAE's log-variances, spread over columns; encode to .parquet, or leave them out of --features"
        );
    }
    let widths = names.iter().map(|name| Ok(cells::content(table.column(find(table, name)?))?.width()));
    match widths.sum::<Result<usize>>()? {
        0 => fail!(Table, "no usable column is left as a feature; name some with --features"),
        1..=MOST_FEATURES => {}
        count => fail!(
            Table,
            "{count} features are more than the limit of {MOST_FEATURES}; choose fewer with --features, or a column of images alone"
        ),
    }
    let fitted: Vec<_> = names.par_iter().map(|name| Feature::fit(table, name, roles)).collect();
    let (mut features, values): (Vec<_>, Vec<_>) =
        fitted.into_iter().collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let elements = features.iter_mut().flat_map(|feature| &mut feature.elements);
    let mut elements: Vec<_> = elements.zip(values.iter().flatten()).collect();
    // A row with no measurement at all teaches nothing about gaps.
    let is_measured =
        |&row: &usize| elements.iter().any(|(element, values)| element.quantity.read(values[row]).is_ok());
    let rows: Vec<_> = (0..table.num_rows()).filter(is_measured).collect();
    elements
        .par_iter_mut()
        .for_each(|(element, values)| element.learn_gaps(rows.iter().map(|&row| values[row]), rows.len()));
    elements.retain(|(element, _)| element.gaps.is_empty());
    let has_rare_gap =
        |&&row: &&usize| elements.iter().any(|(element, values)| element.quantity.read(values[row]).is_err());
    let pools_gaps = is_common(rows.par_iter().filter(has_rare_gap).count(), rows.len());
    Ok((features, pools_gaps))
}
