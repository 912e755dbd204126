//! What each column of a table holds, and what a fit makes of it.

use arrow::array::RecordBatch;
use rayon::prelude::*;
use serde::Serialize;
use unsee_io::images::is_image;

use super::cells::{Content, content};
use super::feature::{Feature, FeatureKind};
use super::quantity::Gap;
use super::{Factor, Role, Roles, image, sole_image};
use crate::coordinates::Support;
use crate::{Error, Result};

const UNKNOWN: &str = "gaps are taken as unknown";

/// A column, its role, and what is special about it.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnSummary {
    /// Its name.
    pub name: String,
    /// The type that it is stored as.
    pub stored_as: String,
    /// Its role.
    pub role: Role,
    /// How many of its cells are blank.
    pub missing: usize,
    /// Sentinels, infinities, and anything that keeps it from being read.
    pub suspect: Vec<String>,
    /// How a model takes it, where that is not as a plain continuous number.
    pub treatment: Vec<String>,
}

/// Describes every column. Only those that models read are looked into, unless `thorough`.
pub(crate) fn describe(
    table: &RecordBatch,
    roles: &Roles,
    assigned: &[Role],
    pools_gaps: bool,
    thorough: bool,
) -> Vec<ColumnSummary> {
    let summaries = assigned.par_iter().enumerate().map(|(index, &role)| {
        let (field, column) = (table.schema_ref().field(index), table.column(index));
        let mut summary = ColumnSummary {
            name: field.name().clone(),
            stored_as: match content(column) {
                _ if is_image(field) => "images".into(),
                Ok(Content::List(length)) => format!("list of {length}"),
                _ if field.data_type().is_string() => "text".into(),
                _ if field.data_type().is_nested() => "nested".into(),
                _ => field.data_type().to_string().to_lowercase(),
            },
            role,
            missing: column.logical_null_count(),
            suspect: Vec::new(),
            treatment: Vec::new(),
        };
        let looked = match role {
            Role::RuinedId => Err(Error::Table("has lost digits, as in a spreadsheet".into())),
            Role::Feature if sole_image(table, assigned).is_some() => {
                summary.look_into_images(table, roles, thorough)
            }
            _ if is_image(field) && role != Role::Feature => Ok(()),
            Role::Category => summary.look_into_category(table, roles),
            Role::Feature | Role::Continuous => summary.look_into(table, roles, pools_gaps),
            Role::Unused | Role::Kept | Role::Weight if thorough => {
                summary.look_into(table, roles, pools_gaps)
            }
            _ => Ok(()),
        };
        summary.suspect.extend(looked.err().filter(|_| role != Role::Kept).map(|error| error.to_string()));
        summary
    });
    summaries.collect()
}

impl ColumnSummary {
    fn look_into_category(&mut self, table: &RecordBatch, roles: &Roles) -> Result<()> {
        let factor = Factor::category(table, &self.name, roles)?;
        self.missing = factor.read(table)?.iter().filter(|code| code.is_nan()).count();
        self.treatment.push(format!("{} levels", factor.width()));
        self.treatment.extend((self.missing > 0).then(|| UNKNOWN.into()));
        Ok(())
    }

    fn look_into_images(&mut self, table: &RecordBatch, roles: &Roles, thorough: bool) -> Result<()> {
        self.treatment.push(image::form(table, &self.name)?.0.to_string());
        if thorough {
            let feature = Feature::image(table, &self.name, roles)?;
            let (values, quantity) = (feature.read(table)?, &feature.elements[0].quantity);
            let has_gap = |&row: &usize| values.iter().any(|pixel| quantity.read(pixel[row]).is_err());
            self.missing = (0..table.num_rows()).filter(has_gap).count();
            self.treatment.extend((self.missing > 0).then(|| "images with a gap are set aside".into()));
        }
        Ok(())
    }

    fn look_into(&mut self, table: &RecordBatch, roles: &Roles, pools_gaps: bool) -> Result<()> {
        let (mut feature, values) = Feature::fit(table, &self.name, roles)?;
        let mut gaps = std::collections::BTreeMap::<_, usize>::new();
        self.missing = 0;
        for (element, values) in feature.elements.iter_mut().zip(&values) {
            element.learn_gaps(values.iter().copied(), values.len());
            for (gap, count) in element.quantity.gaps(values.iter().copied()) {
                *if gap == Gap::Blank {
                    &mut self.missing
                } else {
                    gaps.entry(gap.to_string()).or_default()
                } += count;
            }
        }
        let has_gaps = self.missing > 0 || !gaps.is_empty();
        self.suspect.extend(gaps.into_iter().map(|(gap, count)| format!("{count} × {gap}")));
        let quantity = &feature.elements[0].quantity;
        match &feature.kind {
            FeatureKind::Category(levels) => self.treatment.push(format!("{} levels", levels.0.len())),
            FeatureKind::List | FeatureKind::Image(_) => {
                self.treatment.push(format!("{} numbers", values.len()))
            }
            FeatureKind::Number if quantity.period_note().is_some() => {
                self.treatment.extend(quantity.period_note())
            }
            FeatureKind::Number if self.role == Role::Continuous => {}
            FeatureKind::Number => self.treatment.extend(Support::of(&quantity.measured(&values[0])).notes()),
        }
        let fate = match self.role {
            Role::Continuous => UNKNOWN,
            Role::Feature
                if pools_gaps || feature.elements.iter().any(|element| !element.gaps.is_empty()) =>
            {
                "the rest of a row with gaps is used"
            }
            _ => "rows with gaps are set aside",
        };
        self.treatment
            .extend((has_gaps && matches!(self.role, Role::Feature | Role::Continuous)).then(|| fate.into()));
        Ok(())
    }
}
