//! The format of model files and checkpoints: safetensors, with everything that is not a tensor as JSON
//! in its metadata.
//!
//! The JSON is the model's serde form, in which each array is replaced by `{"tensor": name}`.

use std::collections::{BTreeMap, HashMap};

use ciborium::Value;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::array::RawArray;
use crate::error::fail;
use crate::{Error, Result};

/// Raise it with any change to what a model serialises, and migrate older files in [`decode`].
/// Later versions added optional parts and new variants. The one exception is in `tasks/ensemble/migration.rs`.
const FORMAT_VERSION: u64 = 4;
/// The one key of the metadata. With two, their order and so the file's bytes would vary.
const KEY: &str = "unsee";
/// The tensor that holds a hash of everything else.
const CHECKSUM: &str = "checksum";

type Tensors = BTreeMap<String, RawArray>;

#[derive(Serialize, Deserialize)]
struct Header<Model> {
    format_version: u64,
    #[serde(default)]
    model: Model,
}

pub(crate) fn encode(model: &impl Serialize) -> Result<Vec<u8>> {
    let unwritable =
        |error: &dyn std::fmt::Display| Error::Model(format!("the model cannot be stored: {error}"));
    let (mut model, mut tensors) =
        (Value::serialized(model).map_err(|error| unwritable(&error))?, Tensors::new());
    lift_arrays(&mut model, "", &mut tensors);
    // Written directly, a double that fits in single precision would lose the digits that keep it exact.
    let json = serde_json::to_value(Header { format_version: FORMAT_VERSION, model })
        .map_err(|error| unwritable(&error))?
        .to_string();
    tensors.insert(
        CHECKSUM.into(),
        RawArray { dtype: Dtype::U8, shape: vec![8], bytes: checksum(&json, &tensors) },
    );
    let views = tensors
        .iter()
        .map(|(name, array)| Ok((name, TensorView::new(array.dtype, array.shape.clone(), &array.bytes)?)));
    let views = views.collect::<std::result::Result<Vec<_>, _>>();
    views
        .and_then(|views| safetensors::serialize(views, Some(HashMap::from([(KEY.into(), json)]))))
        .map_err(|error| unwritable(&error))
}

pub(crate) fn decode<Model: DeserializeOwned>(bytes: &[u8]) -> Result<Model> {
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let Some(json) = metadata.metadata().as_ref().and_then(|entries| entries.get(KEY)) else {
        fail!(
            Model,
            "this safetensors file is not an unsee model; use one that `unsee fit` or `unsee discover` wrote"
        );
    };
    let Header::<Option<Value>> { format_version, model } = serde_json::from_str(json).map_err(damaged)?;
    if format_version > FORMAT_VERSION {
        fail!(
            Model,
            "this model has format version {format_version}, newer than the {FORMAT_VERSION} that this \
             program reads; upgrade unsee"
        );
    }
    let own = |view: TensorView| RawArray {
        dtype: view.dtype(),
        shape: view.shape().into(),
        bytes: view.data().into(),
    };
    let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
    let mut tensors: Tensors = file.iter().map(|(name, view)| (name.to_owned(), own(view))).collect();
    if tensors.remove(CHECKSUM).map(|stored| stored.bytes) != Some(checksum(json, &tensors)) {
        return Err(damaged("its checksum does not match"));
    }
    let mut model = model.unwrap_or(Value::Null);
    restore_arrays(&mut model, &tensors)?;
    model.deserialized().map_err(damaged)
}

fn damaged(detail: impl std::fmt::Display) -> Error {
    Error::Model(format!(
        "this is not a model file, or it is damaged ({detail}); copy it again, or fit it again"
    ))
}

fn checksum(json: &str, tensors: &Tensors) -> Vec<u8> {
    let mut hash = Xxh3::new();
    hash.update(json.as_bytes());
    for (name, array) in tensors {
        hash.update(name.as_bytes());
        array.shape.iter().for_each(|&length| hash.update(&(length as u64).to_le_bytes()));
        hash.update(&array.bytes);
    }
    hash.digest().to_le_bytes().into()
}

/// Each child of a map or list, with its key.
fn children(value: &mut Value) -> Vec<(String, &mut Value)> {
    match value {
        Value::Map(entries) => entries
            .iter_mut()
            .map(|(key, child)| (key.as_text().unwrap_or_default().to_owned(), child))
            .collect(),
        Value::Array(items) => {
            items.iter_mut().enumerate().map(|(index, child)| (index.to_string(), child)).collect()
        }
        _ => Vec::new(),
    }
}

/// Moves each array to `tensors`, named by its path.
fn lift_arrays(value: &mut Value, path: &str, tensors: &mut Tensors) {
    let holds_bytes = value.as_map().is_some_and(|entries| entries.iter().any(|(_, child)| child.is_bytes()));
    if let Some(Ok(array)) = holds_bytes.then(|| value.deserialized()) {
        tensors.insert(path.to_owned(), array);
        *value = Value::Map(vec![("tensor".into(), path.into())]);
    } else {
        for (key, child) in children(value) {
            lift_arrays(child, format!("{path}.{key}").trim_start_matches('.'), tensors);
        }
    }
}

fn restore_arrays(value: &mut Value, tensors: &Tensors) -> Result<()> {
    if let Some([(Value::Text(key), Value::Text(name))]) = value.as_map().map(Vec::as_slice)
        && key == "tensor"
    {
        let array = tensors.get(name).ok_or_else(|| damaged(format!("the tensor '{name}' is missing")))?;
        *value = Value::serialized(array).map_err(damaged)?;
        return Ok(());
    }
    children(value).into_iter().try_for_each(|(_, child)| restore_arrays(child, tensors))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_double_that_fits_in_single_precision_keeps_its_bits() {
        let value = f64::from(0.1f32);
        assert_eq!(super::decode::<f64>(&super::encode(&value).unwrap()).unwrap(), value);
    }
}
