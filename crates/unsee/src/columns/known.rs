//! What a model is told about each row: its known factors, and which of its cells are gaps.

use arrow::array::RecordBatch;
use candle_core::{Device, Tensor};
use faer::Mat;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::units::named_with_unit;
use super::{Factor, NamedColumns, names};
use crate::error::fail;
use crate::matrix::{from_columns, take_rows};
use crate::{Result, Rng};

/// The share of rows that training sees a second time with some factors unknown.
const FORGOTTEN_SHARE: f64 = 0.04;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Known {
    pub factors: Vec<Factor>,
    /// How many kinds of gap there are. Each has a column of 1 or 0 after the factors' codes.
    pub flags: usize,
}

impl Known {
    /// The codes of each row, with no gaps flagged.
    pub fn read(&self, table: &RecordBatch) -> Result<Mat<f64>> {
        let mut codes = self.factors.iter().map(|factor| factor.read(table)).collect::<Result<Vec<_>>>()?;
        codes.resize(codes.len() + self.flags, vec![0.; table.num_rows()]);
        Ok(from_columns(table.num_rows(), &codes))
    }

    /// Returns, for each row of `codes`, the first factor that lies outside the model's domain.
    pub fn find_out_of_domain(&self, codes: &Mat<f64>) -> Vec<Option<&Factor>> {
        let mut factors = vec![None; codes.nrows()];
        for (index, factor) in self.factors.iter().enumerate().rev() {
            let Some([low, high]) = factor.domain() else { continue };
            for (slot, &code) in factors.iter_mut().zip(codes.col_as_slice(index)) {
                if code < low || code > high {
                    *slot = Some(factor);
                }
            }
        }
        factors
    }

    /// Returns the `reason` of each row of `codes` that has a factor outside the model's domain.
    pub fn explain_out_of_domain(&self, codes: &Mat<f64>) -> Vec<Option<String>> {
        let factors = self.find_out_of_domain(codes).into_iter();
        factors.map(|factor| Some(format!("{} is outside the training range", factor?.name))).collect()
    }

    pub fn write(&self, codes: &Mat<f64>) -> Result<NamedColumns> {
        self.factors
            .iter()
            .enumerate()
            .map(|(j, factor)| {
                Ok(named_with_unit(
                    &factor.name,
                    factor.unit.as_deref(),
                    factor.write(codes.col_as_slice(j))?,
                ))
            })
            .collect()
    }

    /// Prepares the context for a model that gives p-values. See [`Factor::limit_normal_scores`].
    pub fn limit_normal_scores(&mut self) {
        self.factors.iter_mut().for_each(Factor::limit_normal_scores);
    }

    /// The index of the factor with this name.
    pub fn find(&self, name: &str) -> Result<usize> {
        let names: Vec<_> = self.factors.iter().map(|factor| factor.name.as_str()).collect();
        match names
            .iter()
            .position(|own| *own == name)
            .or(names.iter().position(|own| names::alike(own, name)))
        {
            Some(index) => Ok(index),
            None => fail!(
                Setting,
                "'{name}' is not a known factor of this model; choose from {}",
                names.join(", ")
            ),
        }
    }

    pub fn width(&self) -> usize {
        self.factor_width() + self.flags
    }

    /// How many leading columns of a context encode the factors. The missing-value flags follow.
    pub fn factor_width(&self) -> usize {
        self.factors.iter().map(Factor::width).sum()
    }

    /// What the networks are told about each row.
    pub fn context(&self, codes: &Mat<f64>) -> Result<Tensor> {
        let width = self.width();
        let (mut context, mut start) = (vec![0.; codes.nrows() * width], 0);
        for (factor, codes) in self.factors.iter().zip(codes.col_iter()) {
            for (row, &code) in context.chunks_mut(width).zip(codes.iter()) {
                factor.encode(code, &mut row[start..][..factor.width()]);
            }
            start += factor.width();
        }
        for (flag, flags) in codes.col_iter().skip(self.factors.len()).enumerate() {
            context
                .chunks_mut(width)
                .zip(flags.iter())
                .for_each(|(row, &is_set)| row[start + flag] = is_set as f32);
        }
        Ok(Tensor::from_vec(context, (codes.nrows(), width), &Device::Cpu)?)
    }

    /// `rows`, then a few of them again, and the codes for them all, in which the repeats have some factors
    /// unknown. A model trained on these can take missing factors and unseen levels.
    pub fn with_unknowns(&self, codes: &Mat<f64>, rows: &[usize], rng: &mut Rng) -> (Vec<usize>, Mat<f64>) {
        self.append_unknowns(codes, rows, FORGOTTEN_SHARE, rng)
    }

    /// As [`with_unknowns`](Self::with_unknowns), repeating this `fraction` of the rows.
    pub fn append_unknowns(
        &self,
        codes: &Mat<f64>,
        rows: &[usize],
        fraction: f64,
        rng: &mut Rng,
    ) -> (Vec<usize>, Mat<f64>) {
        let factors = self.factors.len();
        let repeats = if factors == 0 { 0 } else { (rows.len() as f64 * fraction) as usize };
        let all = [rows, &rows[..repeats]].concat();
        let mut codes = take_rows(codes, &all);
        for row in rows.len()..all.len() {
            let surely = rng.random_range(0..factors);
            for factor in (0..factors).filter(|&factor| factor == surely || rng.random_bool(0.25)) {
                codes[(row, factor)] = f64::NAN;
            }
        }
        (all, codes)
    }
}
