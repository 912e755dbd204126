//! A simulation's table, read once for each way.

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use rand::seq::index;

use super::UnfolderSettings;
use crate::columns::{
    alike, assemble, doubles, fields_of, find_if_present, matching_names, named, signed_weights,
};
use crate::error::fail;
use crate::run::random;
use crate::tasks::intake::Prepared;
use crate::tasks::{Intake, SetAside};
use crate::{Result, Role, Roles, Run};

const MOST_TARGETS: usize = 64;
const FEWEST_PAIRS: usize = 200;

pub(super) struct Sides<'a> {
    /// For each [`Way`](super::Way). Their usable rows are those that have both sides.
    pub ways: [Prepared<'a>; 2],
    pub intake: Intake,
}

/// The columns that `features` stands for, leaving out those that are `taken`.
fn features(
    table: &RecordBatch,
    roles: &Roles,
    features: &[String],
    taken: &[String],
) -> Result<Vec<String>> {
    let Roles { known, id, keep, weight, .. } = roles.clone();
    let keep = [&keep[..], taken].concat();
    let assigned =
        Roles { features: features.into(), known, id, keep, weight, ..Roles::default() }.assign(table)?;
    let fields = table.schema_ref().fields().iter().zip(assigned).filter(|(_, role)| *role == Role::Feature);
    let names = fields.map(|(field, _)| {
        if field.data_type().is_nested() {
            fail!(
                Table,
                "an unfolder takes no lists or images; give each number of '{}' a column",
                field.name()
            );
        }
        Ok(field.name().clone())
    });
    names.collect()
}

/// The names of the targets, and of the observed columns.
fn names(
    tables: [&RecordBatch; 2],
    settings: &UnfolderSettings,
    roles: [&Roles; 2],
) -> Result<[Vec<String>; 2]> {
    if settings.target.is_empty() {
        fail!(Setting, "an unfolder needs --target, the columns of the truth");
    }
    let known = matching_names(tables[0], &roles[0].known)?;
    if let Some(name) = settings.target.iter().find(|name| known.iter().any(|own| alike(own, name))) {
        fail!(Setting, "'{name}' cannot be both a target and a known factor; take it out of one");
    }
    if known.len() > MOST_TARGETS {
        fail!(
            Setting,
            "an unfolder takes at most {MOST_TARGETS} known factors; give the others as --features"
        );
    }
    // A target may be kept too, to lie beside its draws.
    let targets =
        features(tables[0], &Roles { keep: Vec::new(), ..roles[0].clone() }, &settings.target, &[])?;
    let is_there = |name: &&String| tables[1].column_by_name(name).is_some();
    let taken: Vec<_> = targets.iter().filter(is_there).cloned().collect();
    let observed = features(tables[1], roles[1], &roles[1].features, &taken)?;
    if observed.is_empty() || !(1..=MOST_TARGETS).contains(&targets.len()) {
        fail!(
            Table,
            "an unfolder needs 1 to {MOST_TARGETS} usable columns in --target, and others in --features"
        );
    }
    Ok([targets, observed])
}

impl<'a> Sides<'a> {
    /// A map that `needs_numbers` takes no categories, and no row with a gap.
    pub fn new(
        table: &'a RecordBatch,
        settings: &UnfolderSettings,
        needs_numbers: bool,
        run: &Run,
    ) -> Result<Self> {
        let (roles, names) = (&settings.roles, names([table; 2], settings, [&settings.roles; 2])?);
        let (categorical, continuous) =
            (matching_names(table, &roles.categorical)?, matching_names(table, &roles.continuous)?);
        let prepare = |drawn: &[String], given: &[String], run: &Run| {
            let is_number =
                |name: &&String| table[name.as_str()].data_type().is_numeric() && !categorical.contains(name);
            let continuous =
                continuous.iter().filter(|name| !drawn.contains(name)).chain(given.iter().filter(is_number));
            let own = Roles {
                features: drawn.into(),
                known: [given, &roles.known].concat(),
                keep: matching_names(table, &roles.keep)?
                    .into_iter()
                    .filter(|name| !drawn.contains(name))
                    .collect(),
                continuous: continuous.cloned().collect(),
                ..roles.clone()
            };
            let mut data = Prepared::new(table, &own, run)?;
            data.columns.carry(table, roles, &own.assign(table)?)?;
            Ok::<_, crate::Error>(data)
        };
        let mut ways = [prepare(&names[0], &names[1], run)?, prepare(&names[1], &names[0], &run.unheard())?];
        if needs_numbers && ways.iter().any(|way| way.columns.levels().iter().any(Option::is_some)) {
            fail!(Table, "the funnel takes only numbers; leave categories out of --features and --target");
        }

        let reason = |row: usize| {
            ways.iter().zip(["there is no truth", "nothing is observed"]).find_map(|(way, absence)| {
                let gaps = way.rows.features.row(row).iter().filter(|value| value.is_nan()).count();
                match gaps {
                    _ if gaps == way.rows.features.ncols() => Some(absence.to_owned()),
                    1.. if needs_numbers => Some("a cell is missing".to_owned()),
                    _ => way.rows.reasons[row].clone(),
                }
            })
        };
        let reasons: Vec<_> = (0..table.num_rows()).map(reason).collect();
        for way in &mut ways {
            way.rows.reasons.clone_from(&reasons);
            way.usable = way.rows.usable()?;
        }
        let pairs = ways[0].rows.counting(&ways[0].usable).len();
        if pairs < FEWEST_PAIRS {
            fail!(
                Table,
                "an unfolder needs at least {FEWEST_PAIRS} usable rows with both sides, and has {pairs}"
            );
        }
        let mut intake = ways[1].intake.clone();
        intake.set_aside = SetAside::of(&ways[1].rows);
        for (column, as_target) in intake.columns.iter_mut().zip(&ways[0].intake.columns) {
            if as_target.role == Role::Feature {
                *column = crate::ColumnSummary { role: Role::Target, ..as_target.clone() };
            }
        }
        Ok(Self { ways, intake })
    }
}

/// The observed table, with the targets of the other beside it in a random order. The longer is sampled down. Since
/// the two are independent, the product of their weights weighs each of them rightly.
pub(super) fn side_by_side(
    observed: &RecordBatch,
    truth: &RecordBatch,
    settings: &UnfolderSettings,
    run: &Run,
) -> Result<(RecordBatch, UnfolderSettings)> {
    let weight_in = |table| {
        let name = settings.roles.weight.as_deref();
        Ok::<_, crate::Error>(name.map(|name| find_if_present(table, name)).transpose()?.flatten().and(name))
    };
    let weights = [weight_in(truth)?, weight_in(observed)?];
    let [of_truth, of_observed] = weights.map(|weight| weight.map(str::to_owned));
    let roles = [
        Roles { weight: of_truth, ..Roles::default() },
        Roles { weight: of_observed, ..settings.roles.clone() },
    ];
    let [target, features] = names([truth, observed], settings, roles.each_ref())?;
    let rows = observed.num_rows().min(truth.num_rows());
    if observed.num_rows() != truth.num_rows() {
        run.note(&format!("using {rows} rows of each table, which is all that the shorter has"));
    }
    let (rng, mut products, mut parts) = (&mut run.rng(random::UNPAIRED_TABLES), vec![1.; rows], Vec::new());
    for (table, weight) in [truth, observed].into_iter().zip(weights) {
        let chosen = index::sample(rng, table.num_rows(), rows).into_vec();
        if let Some(weights) = weight.map(|name| signed_weights(table, name)).transpose()? {
            products.iter_mut().zip(&chosen).for_each(|(product, &row)| *product *= weights[row]);
        }
        parts.push(fields_of(&take_record_batch(
            table,
            &chosen.iter().map(|&row| row as u64).collect::<UInt64Array>(),
        )?));
    }
    let weight = weights[1].or(weights[0]);
    let is_weight = |name: &str| weight.is_some_and(|weight| alike(weight, name));
    parts[0].retain(|(field, _)| target.contains(field.name()));
    parts[1].retain(|(field, _)| !target.contains(field.name()) && !is_weight(field.name()));
    parts[1].extend(weight.map(|name| named(name, doubles(products))));
    let roles = Roles { features, ..settings.roles.clone() };
    Ok((assemble(parts.concat())?, UnfolderSettings { roles, target, ..settings.clone() }))
}
