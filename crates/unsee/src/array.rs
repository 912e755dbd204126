//! Numbers that a model file stores as a tensor instead of as text.

use bytemuck::Pod;
use faer::{Mat, MatRef};
use safetensors::Dtype;
use serde::{Deserialize, Serialize};

/// An array stored by rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "RawArray", try_from = "RawArray", bound = "T: Element")]
pub(crate) struct Array<T: Element> {
    pub shape: Vec<usize>,
    pub values: Vec<T>,
}

pub(crate) trait Element: Pod {
    const DTYPE: Dtype;
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Element for f64 {
    const DTYPE: Dtype = Dtype::F64;
}

/// How an [`Array`] is serialised, which is how the model file recognises one.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RawArray {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

const _: () = assert!(cfg!(target_endian = "little"), "safetensors files are little-endian");

impl<T: Element> From<Vec<T>> for Array<T> {
    fn from(values: Vec<T>) -> Self {
        Self { shape: vec![values.len()], values }
    }
}

impl<T: Element> From<Array<T>> for RawArray {
    fn from(array: Array<T>) -> Self {
        Self { dtype: T::DTYPE, shape: array.shape, bytes: bytemuck::cast_slice(&array.values).to_vec() }
    }
}

impl<T: Element> TryFrom<RawArray> for Array<T> {
    type Error = String;

    fn try_from(raw: RawArray) -> Result<Self, String> {
        if raw.dtype != T::DTYPE {
            return Err(format!("a tensor is {} instead of {}", raw.dtype, T::DTYPE));
        }
        Ok(Self { shape: raw.shape, values: bytemuck::pod_collect_to_vec(&raw.bytes) })
    }
}

impl<T: Element> Array<T> {
    fn by_rows(matrix: MatRef<f64>, convert: impl Fn(f64) -> T) -> Self {
        let values = matrix.row_iter().flat_map(|row| row.iter().copied()).map(convert).collect();
        Self { shape: vec![matrix.nrows(), matrix.ncols()], values }
    }

    pub fn matrix(&self) -> MatRef<'_, T> {
        MatRef::from_row_major_slice(&self.values, self.shape[0], self.shape[1])
    }
}

impl Array<f64> {
    pub fn from_matrix(matrix: MatRef<f64>) -> Self {
        Self::by_rows(matrix, |value| value)
    }
}

impl Array<f32> {
    pub fn singles(matrix: MatRef<f64>) -> Self {
        Self::by_rows(matrix, |value| value as f32)
    }

    pub fn doubles(&self) -> Mat<f64> {
        let matrix = self.matrix();
        Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)].into())
    }
}
