//! Comparing the unit that a table states with the unit of the training data.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Field;

use super::{find, named};
use crate::Result;
use crate::error::fail;

/// Spellings of one unit, after its standard symbol. They match in any letter case, and in the plural.
const ALIASES: [&[&str]; 13] = [
    &["solMass", "Msun", "M_sun"],
    &["um", "micron", "µm"],
    &["ct", "count"],
    &["pix", "pixel"],
    &["deg", "degree", "°"],
    &["rad", "radian"],
    &["arcsec", "arcsecond"],
    &["mag", "magnitude", "magAB", "ABmag"],
    &["yr", "year"],
    &["d", "day"],
    &["s", "sec", "second"],
    &["Angstrom", "AA", "Å"],
    &["nmgy", "nanomaggy", "nanomaggie"],
];

/// Returns the unit that `table` states for the column `name`.
pub(super) fn read_unit(table: &RecordBatch, name: &str) -> Option<String> {
    unsee_io::get_unit(table.schema_ref().field(find(table, name).ok()?)).map(str::to_owned)
}

/// Returns `column` with a field that states its `name` and `unit`.
pub(super) fn named_with_unit(name: &str, unit: Option<&str>, column: ArrayRef) -> (Field, ArrayRef) {
    let (field, column) = named(name, column);
    (unsee_io::with_unit(field, unit), column)
}

/// Fails if the column `name` states another unit than `expected_unit`. An absent unit matches any.
pub(super) fn check_unit(table: &RecordBatch, name: &str, expected_unit: Option<&str>) -> Result<()> {
    if let Some(expected_unit) = expected_unit
        && let Some(unit) = read_unit(table, name)
        && !is_same_unit(&unit, expected_unit)
    {
        fail!(
            Table,
            "column '{name}' has the unit '{unit}', but the model was fitted in '{expected_unit}'; convert the \
             column to '{expected_unit}' and state that unit, or fit the model again"
        );
    }
    Ok(())
}

/// Letter case distinguishes `mJy` from `MJy`, except in headers that are all upper case.
fn is_same_unit(first: &str, second: &str) -> bool {
    if [first, second].iter().any(|unit| !unit.contains(char::is_lowercase)) {
        parse_unit(&first.to_lowercase()) == parse_unit(&second.to_lowercase())
    } else {
        parse_unit(first) == parse_unit(second)
    }
}

/// Returns the exponent of each symbol: `km/s`, `km s-1` and `km.s**-1` all give `{km: 1, s: -1}`.
fn parse_unit(unit: &str) -> BTreeMap<String, i64> {
    let mut exponents = BTreeMap::new();
    // A scale factor is a power of the symbol `e`: `10**-17` and `1e-17` both give `{e: -17}`.
    let unit = unit.replace("**", "^").replace("10^", "e").replace("1e", "e");
    for (index, product) in unit.replace(['^', '(', ')'], "").split('/').enumerate() {
        for factor in product.split([' ', '.', '*']).filter(|factor| !["", "1"].contains(factor)) {
            let symbol = factor.trim_end_matches(|c: char| c.is_ascii_digit() || "+-".contains(c));
            let (symbol, exponent) = match factor[symbol.len()..].parse::<i8>() {
                Ok(exponent) if !symbol.is_empty() => (symbol, i64::from(exponent)),
                _ => (factor, 1),
            };
            let is_alias = |alias: &&str| {
                let singular = symbol.strip_suffix(['s', 'S']).filter(|singular| singular.len() > 2);
                alias.to_lowercase() == singular.unwrap_or(symbol).to_lowercase()
            };
            let aliases = ALIASES.iter().find(|aliases| aliases.iter().any(is_alias));
            *exponents.entry(aliases.map_or(symbol, |aliases| aliases[0]).to_owned()).or_default() +=
                if index == 0 { exponent } else { -exponent };
        }
    }
    exponents
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_unit_match() {
        for (first, second) in [
            ("km/s", "km s-1"),
            ("km / s", "km.s**-1"),
            ("mas/yr", "mas.yr^-1"),
            ("erg / (cm2 s)", "erg/s/cm^2"),
            ("1/s", "s-1"),
            ("10**-17 erg Angstrom-1 s-1 cm-2", "1e-17 erg / (Angstrom s cm2)"),
            ("solMass", "Msun"),
            ("deg", "Degrees"),
            ("GEV", "GeV"),
            ("nanomaggies", "nmgy"),
        ] {
            assert!(is_same_unit(first, second), "{first} and {second}");
        }
    }

    #[test]
    fn different_units_do_not_match() {
        for (first, second) in [
            ("GeV", "MeV"),
            ("mJy", "MJy"),
            ("deg", "rad"),
            ("km/s", "km s"),
            ("m2", "m"),
            ("1e-17 erg", "erg"),
        ] {
            assert!(!is_same_unit(first, second), "{first} and {second}");
        }
    }
}
