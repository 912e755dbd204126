//! Physical units, stored in the `unit` entry of an Arrow field's metadata.

use arrow::datatypes::{Field, Fields, Schema};

const METADATA_KEY: &str = "unit";

/// Returns the unit that `field` states.
pub fn get_unit(field: &Field) -> Option<&str> {
    field.metadata().get(METADATA_KEY).map(String::as_str)
}

/// Returns `field` with `unit`. A blank `unit`, or VizieR's `---`, leaves it unchanged.
pub fn with_unit(mut field: Field, unit: Option<&str>) -> Field {
    if let Some(unit) = unit.map(str::trim).filter(|unit| !unit.trim_matches('-').is_empty()) {
        field.metadata_mut().insert(METADATA_KEY.to_owned(), unit.to_owned());
    }
    field
}

/// Returns `schema` with the unit that `find_unit` returns for each column name.
pub(crate) fn add_units(schema: &Schema, find_unit: impl Fn(&str) -> Option<String>) -> Schema {
    let fields = schema.fields().iter();
    let fields = fields.map(|field| with_unit(Field::clone(field), find_unit(field.name()).as_deref()));
    Schema::new_with_metadata(fields.collect::<Fields>(), schema.metadata().clone())
}
