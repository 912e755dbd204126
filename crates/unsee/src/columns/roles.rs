//! Deciding what each column is for.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use unsee_io::images::is_image;

use super::cells::{Content, FEW_LEVELS, content, labels, numbers};
use super::codes::holds_category_codes;
use super::ids::{is_ruined, looks_like_id, obvious_id};
use super::names::{alike, expand, expand_all, find};
use super::weights::DRAWS;
use super::{LOG_VARIANCE, Levels, MOST_FEATURES, image};
use crate::Result;
use crate::error::fail;
use crate::stats::sorted;

/// A known factor of whole numbers is a category if it has at most this many values.
const FEW_VALUES: usize = 20;

/// What the user says about columns. Lists of columns take names, and globs with `*` and `?`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    /// The columns to model. If empty, every usable column that has no other role and is not an id.
    pub features: Vec<String>,
    /// The factors to remove, or to condition on.
    pub known: Vec<String>,
    /// The column that names each row. It is copied to every output. By default, an obvious one.
    pub id: Option<String>,
    /// Other columns to copy to every output.
    pub keep: Vec<String>,
    /// The column that says how much each row counts in a fit.
    pub weight: Option<String>,
    /// A column of true/false or 1/0 that marks real finds. No model sees it.
    pub truth: Option<String>,
    /// Known factors and features to take as categories, whatever they hold.
    pub categorical: Vec<String>,
    /// Known factors to take as continuous, however few values they have.
    pub continuous: Vec<String>,
    /// Columns that wrap around, each with its period. Full turns are found without it.
    pub periodic: Vec<(String, f64)>,
    /// The numbers that mean "no measurement" in every column. By default they are found in each.
    pub sentinels: Option<Vec<f64>>,
}

/// What a column is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// It is modelled.
    Feature,
    /// It is the truth that an unfolder draws.
    Target,
    /// A known factor with levels.
    Category,
    /// A known factor that is a quantity.
    Continuous,
    /// It names each row.
    Id,
    /// It is copied to outputs.
    Kept,
    /// It says how much each row counts.
    Weight,
    /// It marks real finds.
    Truth,
    /// It could be a feature, but was not asked for.
    Unused,
    /// Passed over, because it seems to name rows.
    LooksLikeId,
    /// Passed over, because it named rows and has lost digits.
    RuinedId,
    /// Passed over, because it is empty, or free text, or of a type that cannot be modelled.
    Unusable,
}

impl std::fmt::Display for Role {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.pad(match self {
            Self::Feature => "feature",
            Self::Target => "target",
            Self::Category => "known, categorical",
            Self::Continuous => "known, continuous",
            Self::Id => "id",
            Self::Kept => "kept",
            Self::Weight => "weight",
            Self::Truth => "truth",
            Self::Unused => "unused",
            Self::LooksLikeId => "unused, looks like an id",
            Self::RuinedId => "unused, a ruined id",
            Self::Unusable => "unusable",
        })
    }
}

impl Roles {
    /// The role of each column of `table`, in order.
    pub fn assign(&self, table: &RecordBatch) -> Result<Vec<Role>> {
        let name = |index: usize| table.schema_ref().field(index).name();
        let mut roles = self.given(table)?;
        let mut wanted = vec![self.features.is_empty(); roles.len()];
        for pattern in &self.features {
            let (indices, is_glob) = expand(table, pattern)?;
            for index in indices {
                wanted[index] = true;
                if !is_glob {
                    roles[index].get_or_insert(Role::Feature);
                }
            }
        }
        if let Some(id) =
            self.id.is_none().then(|| obvious_id(table, |index| roles[index].is_none())).flatten()
        {
            roles[id] = Some(Role::Id);
        }
        let roles = roles.into_iter().enumerate().map(|(index, role)| {
            let is_id = role.map_or_else(|| looks_like_id(table, name(index)), |role| role == Role::Id);
            Ok(match role {
                _ if is_id && is_ruined(table, name(index)) => Role::RuinedId,
                Some(role) => role,
                None if holds_log_variances(table, index) => Role::Unused,
                None if is_id => Role::LooksLikeId,
                None if !is_usable(table, index)? => Role::Unusable,
                None if wanted[index] => Role::Feature,
                None => Role::Unused,
            })
        });
        let mut roles = roles.collect::<Result<Vec<_>>>()?;
        self.settle_images(table, &mut roles)?;
        self.check_options(table, &roles)?;
        self.detect_category_codes(table, &mut roles)?;
        Ok(roles)
    }

    /// Makes a category of each known factor that holds integer codes, unless an option says that it is a quantity.
    fn detect_category_codes(&self, table: &RecordBatch, roles: &mut [Role]) -> Result<()> {
        let fields = table.schema_ref().fields();
        let features =
            fields.iter().zip(&*roles).filter(|(field, role)| **role == Role::Feature && !is_image(field));
        let features = Vec::from_iter(features.map(|(field, _)| field.name().as_str()));
        let continuous = expand_all(table, &self.continuous)?;
        for (index, role) in roles.iter_mut().enumerate().filter(|(_, role)| **role == Role::Continuous) {
            let name = fields[index].name();
            let is_quantity =
                continuous.contains(&index) || self.periodic.iter().any(|(column, _)| alike(column, name));
            if !is_quantity && holds_category_codes(table, name, &features)? {
                *role = Role::Category;
            }
        }
        Ok(())
    }

    /// Whether the one feature of `table` is a column of images, other than a VAE's latents.
    pub fn has_images(&self, table: &RecordBatch) -> Result<bool> {
        Ok(sole_image(table, &self.assign(table)?)
            .is_some_and(|name| table.column_by_name(&format!("{name}{LOG_VARIANCE}")).is_none()))
    }

    /// About how many numbers a fit holds for each row of `table`.
    pub(crate) fn width(&self, table: &RecordBatch) -> Result<usize> {
        let (roles, draws) = (self.assign(table)?, if self.weight.is_some() { DRAWS } else { 1 });
        if let Some(name) = sole_image(table, &roles) {
            return Ok(image::form(table, name)?.0.values() * draws);
        }
        let widths = roles.into_iter().enumerate().map(|(index, role)| {
            Ok(match (role, content(table.column(index))?) {
                (Role::Category, _) | (Role::Feature, Content::Text) => {
                    Levels::fit(table, table.schema_ref().field(index).name())
                        .map_or(0, |levels| levels.0.len())
                }
                (Role::Feature | Role::Continuous, content) => content.width(),
                _ => 0,
            })
        });
        Ok(widths.sum::<Result<usize>>()?.min(MOST_FEATURES) * draws)
    }

    /// Images are modelled alone. By default they are, unless the table has other features that are not
    /// labels or counts, and could be modelled with them. Among other features, pixel arrays are plain lists, and files cannot be used.
    fn settle_images(&self, table: &RecordBatch, roles: &mut [Role]) -> Result<()> {
        let field = |index: usize| table.schema_ref().field(index);
        let features: Vec<_> = (0..roles.len()).filter(|&index| roles[index] == Role::Feature).collect();
        let (images, others): (Vec<_>, Vec<_>) = features.iter().partition(|&&index| is_image(field(index)));
        let is_measured =
            |&index: &usize| field(index).data_type().is_floating() || field(index).data_type().is_list();
        if features.len() == 1 {
            return Ok(());
        }
        let is_too_long = |&index: &usize| {
            content(table.column(index)).is_ok_and(|content| content.width() > MOST_FEATURES)
        };
        if self.features.is_empty()
            && images.len() == 1
            && (is_too_long(&images[0]) || !others.iter().any(is_measured))
        {
            others.into_iter().for_each(|index| roles[index] = Role::Unused);
            return Ok(());
        }
        for index in images.into_iter().filter(|&index| !field(index).data_type().is_list()) {
            if self.features.iter().any(|name| alike(name, field(index).name())) {
                fail!(
                    Setting,
                    "the images in '{}' cannot be modelled with other features; name them alone",
                    field(index).name()
                );
            }
            roles[index] = Role::Unused;
        }
        Ok(())
    }

    /// The roles that options name, other than feature.
    fn given(&self, table: &RecordBatch) -> Result<Vec<Option<Role>>> {
        let (categorical, continuous) =
            (expand_all(table, &self.categorical)?, expand_all(table, &self.continuous)?);
        let mut given: Vec<_> =
            expand_all(table, &self.keep)?.into_iter().map(|index| (index, Role::Kept)).collect();
        for index in expand_all(table, &self.known)? {
            match [categorical.contains(&index), continuous.contains(&index)] {
                [true, true] => given.extend([(index, Role::Category), (index, Role::Continuous)]),
                [true, false] => given.push((index, Role::Category)),
                [false, true] => given.push((index, Role::Continuous)),
                [false, false] => given.push((index, factor_role(table, index)?)),
            }
        }
        for (column, role) in [(&self.id, Role::Id), (&self.weight, Role::Weight), (&self.truth, Role::Truth)]
        {
            if let Some(column) = column {
                given.push((find(table, column)?, role));
            }
        }
        let mut roles = vec![None; table.num_columns()];
        for (index, role) in given {
            // Keeping a column goes with any other role.
            if let Some(other) =
                roles[index].replace(role).filter(|&other| other != role && other != Role::Kept)
            {
                let name = table.schema_ref().field(index).name();
                fail!(Setting, "column '{name}' has two roles ({other}; {role}); give it one");
            }
        }
        Ok(roles)
    }

    /// An option that would have no effect is a mistake.
    fn check_options(&self, table: &RecordBatch, roles: &[Role]) -> Result<()> {
        let periodic = self.periodic.iter().map(|(column, _)| find(table, column)).collect::<Result<_>>()?;
        let options = [
            ("--categorical", expand_all(table, &self.categorical)?, [Role::Category, Role::Feature]),
            ("--continuous", expand_all(table, &self.continuous)?, [Role::Continuous; 2]),
            ("--periodic", periodic, [Role::Continuous, Role::Feature]),
        ];
        for (option, columns, allowed) in options {
            if let Some(&index) = columns.iter().find(|&&index| !allowed.contains(&roles[index])) {
                let (name, role) = (table.schema_ref().field(index).name(), roles[index]);
                fail!(Setting, "{option} does not apply to '{name}' ({role}); see --known and --features");
            }
        }
        if self.periodic.iter().any(|(_, length)| !length.is_finite() || *length <= 0.)
            || self.sentinels.iter().flatten().any(|sentinel| !sentinel.is_finite())
        {
            fail!(Setting, "a period must be a number above zero, and a sentinel a finite number");
        }
        Ok(())
    }
}

/// The name of the one feature, if it is a column of images.
pub(super) fn sole_image<'a>(table: &'a RecordBatch, roles: &[Role]) -> Option<&'a str> {
    let mut features =
        table.schema_ref().fields().iter().zip(roles).filter(|(_, role)| **role == Role::Feature);
    let (first, _) = features.next()?;
    (features.next().is_none() && is_image(first)).then(|| first.name().as_str())
}

/// Whether a column is the log-variances of a VAE whose means are in another.
fn holds_log_variances(table: &RecordBatch, index: usize) -> bool {
    let field = table.schema_ref().field(index);
    field.data_type().is_list()
        && field.name().strip_suffix(LOG_VARIANCE).is_some_and(|means| table.column_by_name(means).is_some())
}

fn is_usable(table: &RecordBatch, index: usize) -> Result<bool> {
    Ok(match content(table.column(index))? {
        Content::Numbers | Content::Flags | Content::List(_) => true,
        Content::Text => {
            let labels = labels(&table.project(&[index])?, table.schema_ref().field(index).name())?;
            let (most, mut seen) = (FEW_LEVELS.min(table.num_rows() / 5), HashSet::new());
            labels.iter().flatten().all(|label| !seen.insert(label) || seen.len() <= most)
        }
        Content::Other => is_image(table.schema_ref().field(index)),
        Content::Empty => false,
    })
}

pub(super) fn factor_role(table: &RecordBatch, index: usize) -> Result<Role> {
    if matches!(content(table.column(index))?, Content::Flags | Content::Text) {
        return Ok(Role::Category);
    }
    let values = numbers(table, table.schema_ref().field(index).name())?;
    let mut values = sorted(values.into_iter().filter(|value| value.is_finite()));
    let most = FEW_VALUES.min(values.len() / 2);
    values.dedup();
    let are_codes = (1..=most).contains(&values.len()) && values.iter().all(|value| value.fract() == 0.);
    Ok(if are_codes { Role::Category } else { Role::Continuous })
}
