//! Using a whole model, whose eraser and density may work on an autoencoder's latents.

use arrow::array::RecordBatch;

use super::{Input, Model};
use crate::columns::alike;
use crate::{Result, Run};

impl Model {
    /// `input` as its eraser and its density take it.
    pub fn reading(&self, input: Input) -> Input {
        self.autoencoder.iter().fold(input, |input, autoencoder| input.encoded(autoencoder.clone(), true))
    }

    /// As [`Eraser::edit`](super::Eraser::edit), with any images shown. One continuous factor that is set to `window`
    /// asks for a [template](super::Eraser::template).
    pub fn edit(&self, table: &RecordBatch, changes: &[(String, String)], run: &Run) -> Result<RecordBatch> {
        let eraser = self.eraser()?;
        let is_category = |name: &str| eraser.columns().labels().iter().any(|own| alike(own, name));
        let edited = match changes {
            [(name, value)] if alike(value, "window") && !is_category(name) => {
                eraser.template(table, name, run)?
            }
            _ => eraser.edit(table, changes)?,
        };
        self.autoencoder
            .as_ref()
            .map_or(Ok(edited.clone()), |autoencoder| autoencoder.show_edit(table, &edited))
    }

    /// As [`Eraser::restore`](super::Eraser::restore), with any latents decoded.
    pub fn restore(&self, table: &RecordBatch) -> Result<RecordBatch> {
        self.decoded(self.eraser()?.restore(table)?)
    }

    /// As [`Density::sample`](super::Density::sample), with any latents decoded.
    pub fn sample<'a>(
        &'a self,
        count: usize,
        given: Option<&'a RecordBatch>,
        run: &'a Run,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + 'a> {
        Ok(self.density()?.sample(count, given, run)?.map(|batch| self.decoded(batch?)))
    }

    fn decoded(&self, table: RecordBatch) -> Result<RecordBatch> {
        self.autoencoder.as_ref().map_or(Ok(table.clone()), |autoencoder| autoencoder.decode(&table))
    }
}
