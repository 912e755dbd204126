//! One known factor: its cells as codes, and its codes as a network's context.

use arrow::array::{ArrayRef, RecordBatch};
use serde::{Deserialize, Serialize};

use super::quantity::Gap;
use super::roles::factor_role;
use super::units::{check_unit, read_unit};
use super::{Levels, Quantity, Role, Roles, doubles, find, numbers};
use crate::coordinates::Warp;
use crate::error::fail;
use crate::stats::{figure, range, sorted_sample};
use crate::{Error, Result};

/// How far beyond its training range a continuous factor is followed, as a share of that range.
const MARGIN: f64 = 0.25;
/// The domain extends each end of the training range by twice the distance that this many outermost values span. It
/// therefore covers new draws from a long tail, and ends close to a sharp bound.
const DOMAIN_TAIL_VALUES: usize = 20;
/// The least such extension, as a fraction of the training range.
const MIN_DOMAIN_MARGIN: f64 = 0.01;
/// For p-values, the normal scores of a factor are softly limited to this. Unlimited, they spread the few rows at each
/// edge over a wide range, where a network fits their noise.
/// A lower limit leaves a true dependence at the edges unresolved, which sculpts the outermost bins.
const NORMAL_VIEW_LIMIT: f64 = 1.7;

/// A factor's code is its level's index or its value, and NaN where it is unknown.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Factor {
    pub name: String,
    pub kind: FactorKind,
    /// The unit that the training table stated.
    #[serde(default)]
    pub unit: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum FactorKind {
    Category(Levels),
    Continuous {
        quantity: Box<Quantity>,
        /// The range of an explicit edit, and of an unfolder's input. A context is clamped to it.
        limits: [f64; 2],
        /// The range outside which a row gets no result. Before format 4 it is `limits`.
        #[serde(default)]
        domain: Option<[f64; 2]>,
        standardising: Warp,
        /// A second view, which resolves the crowded end of a skewed factor.
        normalising: Warp,
    },
}

impl Factor {
    pub fn category(table: &RecordBatch, name: &str, roles: &Roles) -> Result<Self> {
        let quantity = Quantity::for_category(&numbers(table, name).unwrap_or_default(), roles);
        let mut levels = Levels::fit(table, name)?;
        levels.0.retain(|level| {
            !level.parse().is_ok_and(|code| matches!(quantity.read(code), Err(Gap::Sentinel(_))))
        });
        if levels.0.is_empty() {
            return Err(no_values(name));
        }
        Ok(Self { name: name.to_owned(), kind: FactorKind::Category(levels), unit: read_unit(table, name) })
    }

    /// A category or a quantity, as `--known` would take the column.
    pub fn by_content(table: &RecordBatch, name: &str) -> Result<Self> {
        let is_category = factor_role(table, find(table, name)?)? == Role::Category;
        (if is_category { Self::category } else { Self::continuous })(table, name, &Roles::default())
    }

    pub fn continuous(table: &RecordBatch, name: &str, roles: &Roles) -> Result<Self> {
        let values = numbers(table, name)?;
        let quantity = Quantity::fit(table, name, &values, roles);
        let values = quantity.measured(&values);
        let [low, high] = range(&values).ok_or_else(|| no_values(name))?;
        let (margin, sample) = (MARGIN * high - MARGIN * low, sorted_sample(&values));
        let tail_count = DOMAIN_TAIL_VALUES.min(sample.len() - 1);
        let [low_margin, high_margin] =
            [sample[tail_count] - low, high - sample[sample.len() - 1 - tail_count]]
                .map(|tail_width| (2. * tail_width).clamp(margin * (MIN_DOMAIN_MARGIN / MARGIN), margin))
                .map(|extension| extension + f64::from(f32::EPSILON) * low.abs().max(high.abs()));
        let kind = FactorKind::Continuous {
            domain: Some([(low - low_margin).max(f64::MIN), (high + high_margin).min(f64::MAX)]),
            quantity: Box::new(quantity),
            limits: [(low - margin).max(f64::MIN), (high + margin).min(f64::MAX)],
            standardising: Warp::standardising(&sample),
            normalising: Warp::normalising(&sample),
        };
        Ok(Self { name: name.to_owned(), kind, unit: read_unit(table, name) })
    }

    /// The code of each row. A sentinel, or a level that was not seen in training, is unknown.
    pub fn read(&self, table: &RecordBatch) -> Result<Vec<f64>> {
        check_unit(table, &self.name, self.unit.as_deref())?;
        match &self.kind {
            FactorKind::Category(levels) => levels.read(table, &self.name, f64::NAN),
            FactorKind::Continuous { quantity, .. } => Ok(numbers(table, &self.name)?
                .into_iter()
                .map(|x| quantity.read(x).unwrap_or(f64::NAN))
                .collect()),
        }
    }

    /// The code of a value that the user asks for, which must be one that the model knows about.
    pub fn parse(&self, text: &str) -> Result<f64> {
        let name = &self.name;
        match &self.kind {
            FactorKind::Category(levels) => {
                let Some(index) = levels.find(text.trim()) else {
                    let choices = levels.0[..levels.0.len().min(30)].join(", ");
                    fail!(Setting, "'{text}' is not a level of '{name}'; choose from {choices}");
                };
                Ok(index as f64)
            }
            FactorKind::Continuous { quantity, limits, .. } => {
                let value = text.trim().parse().ok().and_then(|value| quantity.read(value).ok());
                let Some(value) = value.filter(|value| (limits[0]..=limits[1]).contains(value)) else {
                    let [low, high] = limits.map(figure);
                    fail!(
                        Setting,
                        "'{name}' cannot be '{text}'; the model can follow it from {low} to {high}"
                    );
                };
                Ok(value)
            }
        }
    }

    /// The code of a continuous factor's value.
    pub fn code(&self, value: f64) -> Option<f64> {
        if let FactorKind::Continuous { quantity, .. } = &self.kind {
            quantity.read(value).ok()
        } else {
            None
        }
    }

    /// The value of a continuous factor's code. A level's stays as it is.
    pub fn value(&self, code: f64) -> f64 {
        if let FactorKind::Continuous { quantity, .. } = &self.kind { quantity.write(code) } else { code }
    }

    /// Limits the normal scores in the context. See [`NORMAL_VIEW_LIMIT`].
    pub fn limit_normal_scores(&mut self) {
        if let FactorKind::Continuous { normalising, .. } = &mut self.kind {
            normalising.compress_tails(NORMAL_VIEW_LIMIT);
        }
    }

    /// The range of codes for which a row gets a result, if the factor is continuous.
    pub fn domain(&self) -> Option<[f64; 2]> {
        match self.kind {
            FactorKind::Continuous { limits, domain, .. } => Some(domain.unwrap_or(limits)),
            FactorKind::Category(_) => None,
        }
    }

    /// Whether a code lies further out than a model follows it.
    pub fn is_beyond(&self, code: f64) -> bool {
        matches!(self.kind, FactorKind::Continuous { limits: [low, high], .. } if code < low || code > high)
    }

    /// A code as text.
    pub fn show(&self, code: f64) -> String {
        match &self.kind {
            _ if code.is_nan() => "unknown".into(),
            FactorKind::Category(levels) => levels.0[code as usize].clone(),
            FactorKind::Continuous { quantity, .. } => figure(quantity.write(code)),
        }
    }

    /// Codes as a column.
    pub fn write(&self, codes: &[f64]) -> Result<ArrayRef> {
        match &self.kind {
            FactorKind::Category(levels) => levels.write(codes),
            FactorKind::Continuous { quantity, .. } => {
                Ok(doubles(codes.iter().map(|&code| quantity.write(code))))
            }
        }
    }

    /// How many numbers of the context it fills.
    pub fn width(&self) -> usize {
        match &self.kind {
            FactorKind::Category(levels) => levels.0.len(),
            FactorKind::Continuous { .. } => 3,
        }
    }

    /// Fills in a zeroed part of a context. All zeros means unknown.
    pub fn encode(&self, code: f64, context: &mut [f32]) {
        match &self.kind {
            _ if code.is_nan() => {}
            FactorKind::Category(_) => context[code as usize] = 1.,
            FactorKind::Continuous { limits: [low, high], standardising, normalising, .. } => {
                let value = code.clamp(*low, *high);
                let views = [1., standardising.forward(value).0, normalising.forward(value).0];
                context.copy_from_slice(&views.map(|view| view as f32));
            }
        }
    }
}

fn no_values(name: &str) -> Error {
    Error::Table(format!("the known factor '{name}' has no values; leave it out of --known"))
}
