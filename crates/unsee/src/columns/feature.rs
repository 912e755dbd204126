//! One column of features: a number, a category, a list of numbers, or an image.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Field;
use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cells::{Content, content, read_elements, read_numbers};
use super::quantity::Gap;
use super::units::{check_unit, named_with_unit, read_unit};
use super::{Levels, Pixels, Quantity, Roles, doubles, find, lists, names};
use crate::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Feature {
    pub name: String,
    pub kind: FeatureKind,
    /// One for each number that the column holds in a row, or one for all of an image's.
    pub elements: Vec<Element>,
    /// The unit that the training table stated.
    #[serde(default)]
    pub unit: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FeatureKind {
    Number,
    /// A cell's number is its level's code, or the number of levels if it has not been seen.
    Category(Levels),
    List,
    Image(Pixels),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Element {
    pub quantity: Quantity,
    /// The kinds of gap that are common enough to learn about, the commonest first. Models are told which
    /// of them a row has. If there are none, a gap here is a rare one.
    pub gaps: Vec<Gap>,
}

impl Feature {
    /// The feature, with no gaps learned yet, and the numbers of each of its elements.
    pub fn fit(table: &RecordBatch, name: &str, roles: &Roles) -> Result<(Self, Vec<Vec<f64>>)> {
        let (kind, length) = match content(table.column(find(table, name)?))? {
            Content::List(length) => (FeatureKind::List, length),
            Content::Flags | Content::Text => (FeatureKind::Category(Levels::fit(table, name)?), 1),
            _ if names::is_among(table, &roles.categorical, name)? => {
                (FeatureKind::Category(Levels::fit(table, name)?), 1)
            }
            _ => (FeatureKind::Number, 1),
        };
        let mut feature = Self { unit: read_unit(table, name), ..Self::plain(name, kind, length) };
        let values = feature.read(table)?;
        if !matches!(feature.kind, FeatureKind::Category(_)) {
            let fit = |(element, values): (&mut Element, &Vec<f64>)| {
                element.quantity = Quantity::fit(table, name, values, roles)
            };
            feature.elements.par_iter_mut().zip(&values).for_each(fit);
        }
        Ok((feature, values))
    }

    /// Continuous pixels share their sentinels. No gap is learned, so an image with one cannot be used.
    pub fn image(table: &RecordBatch, name: &str, roles: &Roles) -> Result<Self> {
        let pixels = Pixels::fit(table, name)?;
        let mut feature = Self::plain(name, FeatureKind::Image(pixels), 1);
        if pixels.levels().is_none() {
            let some = feature.read(&table.slice(0, table.num_rows().min(100)))?.concat();
            let quantity = Quantity::without_period(&table.slice(0, 0), &some, roles);
            feature.elements[0].quantity = quantity;
        }
        Ok(feature)
    }

    fn plain(name: &str, kind: FeatureKind, length: usize) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            elements: vec![Element { quantity: Quantity::PLAIN, gaps: Vec::new() }; length],
            unit: None,
        }
    }

    /// How many numbers it has in a row.
    pub fn width(&self) -> usize {
        if let FeatureKind::Image(pixels) = self.kind { pixels.shape().values() } else { self.elements.len() }
    }

    /// The numbers of each element as they stand in the table, with NaN for blanks.
    pub fn read(&self, table: &RecordBatch) -> Result<Vec<Vec<f64>>> {
        let mut values = vec![vec![0.; table.num_rows()]; self.width()];
        let elements = &mut Vec::from_iter(values.iter_mut().map(Vec::as_mut_slice));
        self.read_into(table, |name| find(table, name), elements)?;
        Ok(values)
    }

    /// As `read`, given how to `find` a column.
    pub fn read_into(
        &self,
        table: &RecordBatch,
        find: impl Fn(&str) -> Result<usize>,
        elements: &mut [&mut [f64]],
    ) -> Result<()> {
        let name = &self.name;
        check_unit(table, name, self.unit.as_deref())?;
        match &self.kind {
            FeatureKind::Number => read_numbers(table.column(find(name)?), name, elements[0]),
            FeatureKind::Category(levels) => {
                let codes = levels.read(&table.project(&[find(name)?])?, name, levels.0.len() as f64)?;
                elements[0].copy_from_slice(&codes);
                Ok(())
            }
            FeatureKind::List => read_elements(table, name, elements),
            FeatureKind::Image(pixels) => pixels.read(table, name, elements),
        }
    }

    /// The inverse of `read`, from a matrix whose columns from `first` on are its elements.
    pub fn write(&self, matrix: &Mat<f64>, first: usize) -> Result<(Field, ArrayRef)> {
        let (values, cells) = (matrix.subcols(first, self.width()), || matrix.col_as_slice(first));
        let column = match &self.kind {
            FeatureKind::Number => doubles(cells().iter().copied()),
            FeatureKind::Category(levels) => levels.write(cells())?,
            FeatureKind::List => lists(values, false)?,
            FeatureKind::Image(pixels) => return Ok(pixels.write(&self.name, values)),
        };
        Ok(named_with_unit(&self.name, self.unit.as_deref(), column))
    }

    /// Why a row with this gap cannot be used.
    pub fn complaint(&self, index: usize, gap: Gap) -> String {
        match self.kind {
            FeatureKind::Image(_) => format!("a pixel of {} is {gap}", self.name),
            _ => format!("{} is {gap}", self.element_name(index)),
        }
    }

    pub fn element_name(&self, index: usize) -> String {
        if matches!(self.kind, FeatureKind::List | FeatureKind::Image(_)) {
            format!("{}[{index}]", self.name)
        } else {
            self.name.clone()
        }
    }
}

impl Element {
    /// Keeps the kinds of gap that are common among `rows` rows.
    pub fn learn_gaps(&mut self, values: impl Iterator<Item = f64>, rows: usize) {
        self.gaps = self
            .quantity
            .gaps(values)
            .into_iter()
            .filter(|&(_, count)| is_common(count, rows))
            .map(|(gap, _)| gap)
            .collect();
    }

    /// Which of `gaps` stands for this one. A rare kind goes with the commonest.
    pub fn flag(&self, gap: Gap) -> Option<usize> {
        self.gaps.iter().position(|&other| other == gap).or((!self.gaps.is_empty()).then_some(0))
    }
}

/// Whether a model can learn about so many of `rows` rows: 20 in 1,000, 60 in 10,000, 600 in a million.
pub(super) fn is_common(count: usize, rows: usize) -> bool {
    count >= 20 && 3 * count * count >= rows
}
