//! The eraser: residuals and edits.

use std::borrow::Cow;

use arrow::array::RecordBatch;
use candle_core::Tensor;
use faer::Mat;
use serde::{Deserialize, Serialize};

use super::audit::audit;
use super::intake::Prepared;
use super::removal::{Trained, train};
use super::scoring::CHUNK;
use super::window::Gap;
use super::{EraserSummary, Intake, Settings};
use crate::columns::{Columns, LOG_VARIANCE, Rows, in_pieces, named, numbers, singles};
use crate::coordinates::Frame;
use crate::error::fail;
use crate::matching::{Field, Journey, UNetShape};
use crate::matrix::{beside, from_columns, from_tensor, row_hashes, to_tensor};
use crate::run::random;
use crate::stats::Shuffle;
use crate::{Result, Run};

/// The most rows that are held out, to stop training and for the audit.
const HELD_OUT_ROWS: usize = 4000;
/// The most numbers in an image, which is as a rule an autoencoder's latent.
const MOST_VALUES: usize = 1 << 14;

/// A conditional flow that takes the known factors out of the features.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Eraser {
    seed: u64,
    columns: Columns,
    pub(super) directions: Frame,
    /// Whether the features are a VAE's posteriors, whose samples it was trained on.
    #[serde(default)]
    pub(super) takes_posteriors: bool,
    field: Field,
    /// The solver's steps at guidance 1.
    steps: usize,
    /// Its steps at any other guidance.
    unguided_steps: usize,
    /// The window that its fit left out.
    #[serde(default)]
    gap: Option<Gap>,
}

/// How much to remove.
#[derive(Clone, Copy, Debug)]
pub struct Removal {
    /// 1 removes the known factors, and 0 keeps them.
    pub guidance: f64,
    /// Where to stop: 0 is the whole way, and 1 gives the whitened features.
    pub time: f64,
}

impl Default for Removal {
    fn default() -> Self {
        Self { guidance: 1., time: 0. }
    }
}

impl Eraser {
    /// Fits an eraser, and audits it on rows that it has not trained on.
    pub fn fit(table: &RecordBatch, settings: &Settings, run: &Run) -> Result<(Self, Intake, EraserSummary)> {
        let mut data = Prepared::new(table, &settings.roles, run)?;
        let gap = settings.leave_out.as_ref().map(|window| Gap::open(window, &mut data)).transpose()?;
        // A template is a histogram, which needs its weights.
        gap.as_ref().and(settings.roles.weight.as_ref()).inspect(|weight| data.columns.also_keep(weight));
        let (eraser, summary) = Self::fit_prepared(&data, settings, run)?;
        let summary = EraserSummary { window_share: gap.as_ref().map(Gap::share), ..summary };
        Ok((Self { gap, ..eraser }, data.intake, summary))
    }

    /// Only images can be wider than an eraser's limit.
    pub(super) fn check_width(data: &Prepared) -> Result<()> {
        match data.rows.features.ncols() {
            ..=MOST_VALUES => Ok(()),
            values => fail!(
                Table,
                "an eraser takes at most {MOST_VALUES} numbers in a row, and these images have {values}; give it an autoencoder's latents"
            ),
        }
    }

    pub(super) fn fit_prepared(
        data: &Prepared,
        settings: &Settings,
        run: &Run,
    ) -> Result<(Self, EraserSummary)> {
        let (Prepared { columns, rows, .. }, run) = (data, &run.stage(random::ERASER, "eraser"));
        Self::check_width(data)?;
        let (rng, counting) = (&mut run.rng(random::PREPARATION), rows.counting(&data.usable));
        let (held_out, training) =
            Shuffle::new(&rows.features, &counting, rng).part(0, HELD_OUT_ROWS.min(counting.len() / 5));

        let recipe = (settings.unet.as_ref().zip(columns.image())).map(|(shape, image)| {
            UNetShape { image: image.extent(), context: columns.known.width(), ..shape.clone() }.into()
        });
        let Trained { frame, field, curve, solvers: [unguided, solver] } =
            train(data, [&training, &held_out], (recipe, settings.steps), rng, run)?;
        let eraser = Self {
            seed: run.seed(),
            columns: columns.clone(),
            directions: frame,
            takes_posteriors: rows.log_variances.is_some(),
            field,
            steps: solver.steps,
            unguided_steps: solver.steps.max(unguided.steps),
            gap: None,
        };
        let audit =
            audit(&eraser, data, [&training, &held_out], curve.steps, &run.stage(random::AUDIT, "audit"))?;
        Ok((eraser, EraserSummary { audit, solver, training: curve, window_share: None }))
    }

    /// The columns that it reads.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// What is left of each row: `residual_0`, `residual_1`, ..., one for each direction that went through the flow.
    pub fn residual(&self, table: &RecordBatch, removal: Removal) -> Result<RecordBatch> {
        if !(0. ..=1.).contains(&removal.guidance) || !(0. ..=1.).contains(&removal.time) {
            fail!(Setting, "the guidance and the time must lie between 0 and 1");
        }
        let write = |_: &Rows, values: Mat<f64>| {
            let axes = values.col_iter().enumerate();
            Ok(axes
                .map(|(axis, values)| named(format!("residual_{axis}"), singles(values.iter().copied())))
                .collect())
        };
        self.columns.map(table, |rows| self.residual_of(&*self.seen(rows)?, &rows.known, removal), write)
    }

    /// The inverse of [`residual`](Self::residual): the features of each row of residuals, given its known factors. The
    /// nearly null directions are not in a residual, and get their mean.
    pub fn restore(&self, table: &RecordBatch) -> Result<RecordBatch> {
        in_pieces(table, CHUNK, |_, table| {
            let residual = (0..self.directions()).map(|axis| numbers(table, &format!("residual_{axis}")));
            let residual = from_columns(table.num_rows(), &residual.collect::<Result<Vec<_>>>()?);
            let codes = self.columns.known.read(table)?;
            let mut features = self.features_of(&residual, &codes)?;
            let out_of_domain = self.columns.known.find_out_of_domain(&codes);
            let has_no_result =
                |&row: &usize| out_of_domain[row].is_some() || !residual.row(row).is_all_finite();
            for row in (0..residual.nrows()).filter(has_no_result) {
                features.row_mut(row).fill(f64::NAN);
            }
            self.columns.table(Some(table), self.columns.write(features, &codes, &[])?)
        })
    }

    /// Each row as it would be with other known factors, given as pairs of name and value.
    pub fn edit(
        &self,
        table: &RecordBatch,
        changes: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<RecordBatch> {
        let known = &self.columns.known;
        let mut codes = vec![None; known.factors.len() + known.flags];
        for (name, value) in changes {
            let factor = known.find(name.as_ref())?;
            if codes[factor].replace(known.factors[factor].parse(value.as_ref())?).is_some() {
                fail!(Setting, "'{}' is set twice; give it one value", name.as_ref());
            }
        }
        let edited = |rows: &Rows| {
            Mat::from_fn(rows.known.nrows(), codes.len(), |i, j| codes[j].unwrap_or(rows.known[(i, j)]))
        };
        let write = |rows: &Rows, values| self.columns.write(values, &edited(rows), &rows.gaps);
        self.columns.map(table, |rows| self.moved(rows, &edited(rows)), write)
    }

    /// Sends `run` a warning for each of the `changes` that sets a factor outside its training range.
    pub fn warn_of_extrapolation(&self, changes: &[(String, String)], run: &Run) {
        for (name, value) in changes {
            if let Ok(factor) = self.columns.known.find(name).map(|index| &self.columns.known.factors[index])
                && let (Ok(code), Some([low, high])) = (factor.parse(value), factor.domain())
                && !(low..=high).contains(&code)
            {
                run.warn(&format!(
                    "{name}={value} is outside the training range, so the edit is an extrapolation"
                ));
            }
        }
    }

    /// Each row as it would be at a random place in the window that the fit left out, drawn from the spectrum that
    /// the sidebands imply. That is a template of the window's background. Rows of the window itself are not used.
    pub fn template(&self, table: &RecordBatch, factor: &str, run: &Run) -> Result<RecordBatch> {
        let wanted = self.columns.known.find(factor)?;
        let Some(gap) = self.gap.as_ref().filter(|gap| gap.factor == wanted) else {
            fail!(
                Setting,
                "this model has no window in '{factor}'; fit it with --leave-out {factor}=LOW:HIGH"
            );
        };
        let placed = |rows: &Rows| {
            let (mut codes, all) = (rows.known.clone(), Vec::from_iter(0..rows.known.nrows()));
            let hashes = row_hashes(&beside(rows.features.as_ref(), codes.as_ref()), &all);
            for (code, hash) in codes.col_as_slice_mut(wanted).iter_mut().zip(hashes) {
                *code = gap.quantile(run.chance(hash));
            }
            codes
        };
        let write = |rows: &Rows, values| {
            let mut codes = placed(rows);
            codes
                .row_iter_mut()
                .zip(&rows.reasons)
                .filter(|(_, reason)| reason.is_some())
                .for_each(|(mut row, _)| row.fill(f64::NAN));
            self.columns.write(values, &codes, &rows.gaps)
        };
        self.columns.map_chosen(
            table,
            |rows| gap.set_aside(rows),
            |rows| self.moved(rows, &placed(rows)),
            write,
        )
    }

    /// The features of `rows` with these codes, and with any finite number in their gaps.
    pub(super) fn moved(&self, rows: &Rows, codes: &Mat<f64>) -> Result<Mat<f64>> {
        // The flow knows nothing beyond the training range, so what lies beyond is carried over as it is.
        let within = self.directions.within_range(&rows.features);
        let ([directions, rest], known) = (self.directions.split(&within), &self.columns.known);
        let residual =
            self.carry(&to_tensor(directions.as_ref())?, &known.context(&rows.known)?, [1., 0.], 1.)?;
        let moved = from_tensor(&self.carry(&residual, &known.context(codes)?, [0., 1.], 1.)?)?;
        let (x, beyond) = (self.directions.join([moved, rest]), &rows.features - &within);
        let mut x = Mat::from_fn(x.nrows(), x.ncols(), |i, j| {
            x[(i, j)] + if beyond[(i, j)].is_nan() { 0. } else { beyond[(i, j)] }
        });
        // A row that has these codes already stays as it is, to the last bit.
        let is_same = |(new, old): (&f64, &f64)| new == old || (new.is_nan() && old.is_nan());
        for row in
            (0..x.nrows()).filter(|&row| codes.row(row).iter().zip(rows.known.row(row).iter()).all(is_same))
        {
            let cells = x.row_mut(row).iter_mut().zip(rows.features.row(row).iter());
            cells.filter(|(_, original)| !original.is_nan()).for_each(|(cell, original)| *cell = *original);
        }
        Ok(x)
    }

    /// How many directions go through the flow.
    pub fn directions(&self) -> usize {
        self.directions.count()
    }

    /// The features, or a sample of each posterior. The means alone would keep a trace of the factors.
    pub(super) fn seen<'a>(&self, rows: &'a Rows) -> Result<Cow<'a, Mat<f64>>> {
        match rows.posteriors().filter(|_| self.takes_posteriors) {
            Some(posteriors) => Ok(Cow::Owned(posteriors.own_samples())),
            None if self.takes_posteriors => fail!(
                Table,
                "the model needs the latents' column of lists that ends in '{LOG_VARIANCE}' too; keep them in Parquet"
            ),
            None => Ok(Cow::Borrowed(&rows.features)),
        }
    }

    pub(super) fn residual_of(&self, x: &Mat<f64>, codes: &Mat<f64>, removal: Removal) -> Result<Mat<f64>> {
        let (x, context) =
            (to_tensor(self.directions.split(x)[0].as_ref())?, self.columns.known.context(codes)?);
        from_tensor(&self.carry(&x, &context, [1., removal.time], removal.guidance)?)
    }

    pub(super) fn features_of(&self, residual: &Mat<f64>, codes: &Mat<f64>) -> Result<Mat<f64>> {
        let moved =
            self.carry(&to_tensor(residual.as_ref())?, &self.columns.known.context(codes)?, [0., 1.], 1.)?;
        let rest = Mat::zeros(residual.nrows(), self.directions.variances().len() - self.directions());
        Ok(self.directions.join([from_tensor(&moved)?, rest]))
    }

    fn carry(&self, x: &Tensor, context: &Tensor, [from, to]: [f64; 2], guidance: f64) -> Result<Tensor> {
        let steps = if guidance == 1. { self.steps } else { self.unguided_steps };
        self.field.carry(x, context, Journey { from, to, guidance, steps })
    }
}
