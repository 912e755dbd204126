//! Matrices of rows: in double precision for the user's units, as tensors for the networks.

use candle_core::{Device, Tensor};
use faer::{Mat, MatRef};
use unsee_kernels::{RUN, columns_of_rows, rows_from_columns};

use crate::Result;

pub(crate) fn to_tensor(matrix: MatRef<f64>) -> Result<Tensor> {
    to_tensor_after(matrix, |_, _| ())
}

/// As [`to_tensor`], after a `change` to each run of cells, which is also given their column.
pub(crate) fn to_tensor_after(matrix: MatRef<f64>, change: impl Fn(usize, &mut [f64])) -> Result<Tensor> {
    let Some(matrix) = matrix.try_as_col_major() else {
        return to_tensor_after(matrix.to_owned().as_ref(), change);
    };
    let mut run = [0.; RUN];
    let numbers = rows_from_columns(
        matrix.shape(),
        #[inline(always)]
        |j, rows, cells| {
            let run = &mut run[..rows.len()];
            run.copy_from_slice(&matrix.col(j).as_slice()[rows]);
            change(j, run);
            cells.iter_mut().zip(run).for_each(|(cell, value)| *cell = *value as f32);
        },
    );
    Ok(Tensor::from_vec(numbers, matrix.shape(), &Device::Cpu)?)
}

pub(crate) fn from_tensor(tensor: &Tensor) -> Result<Mat<f64>> {
    from_tensor_with(tensor, |_, _| ())
}

/// As [`from_tensor`], with a `change` to each run of cells, which is also given their column.
pub(crate) fn from_tensor_with(tensor: &Tensor, change: impl Fn(usize, &mut [f64])) -> Result<Mat<f64>> {
    let (rows, columns) = tensor.dims2()?;
    let mut matrix = Mat::zeros(rows, columns);
    unsee_kernels::read(tensor, |numbers| {
        spread_rows(numbers, &mut columns_mut(&mut matrix), change);
        Ok(())
    })?;
    Ok(matrix)
}

/// Fills `columns` from `numbers`, which lie by rows, and makes a `change` to each run of cells.
pub(crate) fn spread_rows(numbers: &[f32], columns: &mut [&mut [f64]], change: impl Fn(usize, &mut [f64])) {
    columns_of_rows(
        numbers,
        columns.len(),
        #[inline(always)]
        |j, rows, values| {
            let run = &mut columns[j][rows];
            run.iter_mut().zip(values).for_each(|(cell, &value)| *cell = value.into());
            change(j, run);
        },
    );
}

pub(crate) fn columns_mut(matrix: &mut Mat<f64>) -> Vec<&mut [f64]> {
    matrix
        .col_iter_mut()
        .flat_map(|column| column.try_as_col_major_mut())
        .map(|column| column.as_slice_mut())
        .collect()
}

/// `matrix` after a `change` to each column, which is also handed what is given for it. Those are used over and over.
pub(crate) fn change_columns<T>(
    matrix: MatRef<f64>,
    given: &[T],
    change: impl Fn(&T, &mut [f64]),
) -> Mat<f64> {
    let mut changed = matrix.to_owned();
    columns_mut(&mut changed)
        .into_iter()
        .zip(given.iter().cycle())
        .for_each(|(cells, own)| change(own, cells));
    changed
}

/// As [`change_columns`], a cell at a time.
pub(crate) fn map_columns<T>(matrix: MatRef<f64>, given: &[T], map: impl Fn(&T, f64) -> f64) -> Mat<f64> {
    change_columns(matrix, given, |own, cells| cells.iter_mut().for_each(|cell| *cell = map(own, *cell)))
}

pub(crate) fn from_columns(rows: usize, columns: &[impl AsRef<[f64]>]) -> Mat<f64> {
    Mat::from_fn(rows, columns.len(), |i, j| columns[j].as_ref()[i])
}

pub(crate) fn take_rows(matrix: &Mat<f64>, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), matrix.ncols(), |i, j| matrix[(rows[i], j)])
}

pub(crate) fn take_tensor_rows(tensor: &Tensor, rows: &[usize]) -> Result<Tensor> {
    let (width, numbers) = (tensor.dim(1)?, tensor.flatten_all()?.to_vec1::<f32>()?);
    let taken = Vec::from_iter(rows.iter().map(|row| &numbers[row * width..][..width])).concat();
    Ok(Tensor::from_vec(taken, (rows.len(), width), &Device::Cpu)?)
}

/// Each row so many times over.
pub(crate) fn repeat_rows(tensor: &Tensor, count: usize) -> Result<Tensor> {
    if count == 1 {
        return Ok(tensor.clone());
    }
    take_tensor_rows(tensor, &Vec::from_iter((0..tensor.dim(0)? * count).map(|copy| copy / count)))
}

pub(crate) fn singles(matrix: &Mat<f64>) -> Mat<f32> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)] as f32)
}

/// Each row with a 1 after it, at unit length. The product of two is near 1 if they point the same way; the 1 lets
/// their lengths count where they have few columns.
pub(crate) fn on_sphere(mut matrix: Mat<f64>) -> Mat<f64> {
    matrix.resize_with(matrix.nrows(), matrix.ncols() + 1, |_, _| 1.);
    let mut squares = vec![0.; matrix.nrows()];
    for j in 0..matrix.ncols() {
        squares.iter_mut().zip(matrix.col_as_slice(j)).for_each(|(sum, x)| *sum += x * x);
    }
    let scales: Vec<_> = squares.iter().map(|square| square.sqrt().recip()).collect();
    for j in 0..matrix.ncols() {
        matrix.col_as_slice_mut(j).iter_mut().zip(&scales).for_each(|(x, scale)| *x *= scale);
    }
    matrix
}

/// The two matrices side by side.
pub(crate) fn beside(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    faer::concat![[left, right]]
}

/// Each row followed by its context, as the model families take them.
pub(crate) fn beside_context(x: &Mat<f64>, context: &Tensor) -> Result<Tensor> {
    Ok(Tensor::cat(&[&to_tensor(x.as_ref())?, context], 1)?)
}

/// A hash of each of these rows, in which all NaNs are alike.
pub(crate) fn row_hashes(matrix: &Mat<f64>, rows: &[usize]) -> Vec<u64> {
    hash_rows_with(matrix, rows, |value| value)
}

/// As [`row_hashes`], with `transform` applied to each value first.
pub(crate) fn hash_rows_with(matrix: &Mat<f64>, rows: &[usize], transform: impl Fn(f64) -> f64) -> Vec<u64> {
    let mut hashes = vec![0; rows.len()];
    for column in matrix.col_iter() {
        for (hash, &row) in hashes.iter_mut().zip(rows) {
            let value = if column[row].is_nan() { f64::INFINITY } else { transform(column[row]) };
            *hash = xxhash_rust::xxh3::xxh3_64_with_seed(&value.to_le_bytes(), *hash);
        }
    }
    hashes
}

pub(crate) fn column_means(matrix: MatRef<f64>) -> Vec<f64> {
    matrix.col_iter().map(|column| column.sum() / matrix.nrows() as f64).collect()
}

/// `matrix` less `centre[j]` in each column `j`.
pub(crate) fn centred(matrix: MatRef<f64>, centre: &[f64]) -> Mat<f64> {
    map_columns(matrix, centre, |centre, value| value - centre)
}
