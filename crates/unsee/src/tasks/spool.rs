//! Decoded rows in a temporary file, which training reads at random. Its memory then does not grow with them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

use candle_core::{Device, Tensor};
use faer::MatRef;
use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result, Run};

pub(super) struct Spool {
    file: Mutex<File>,
    width: usize,
    /// A hash of each row.
    pub hashes: Vec<u64>,
}

fn unusable(error: std::io::Error) -> Error {
    Error::Table(format!(
        "the decoded rows cannot be kept in a temporary file ({error}); free two bytes for each value"
    ))
}

impl Spool {
    /// It lies beside the checkpoints if there are any, since the usual temporary folder may be in memory.
    pub fn new(width: usize, run: &Run) -> Result<Self> {
        let beside = run
            .checkpoints()
            .and_then(|own| own.folder.ancestors().map(|path| path.join(".")).find(|path| path.is_dir()));
        let file = tempfile::tempfile_in(beside.unwrap_or_else(std::env::temp_dir)).map_err(unusable)?;
        Ok(Self { file: Mutex::new(file), width, hashes: Vec::new() })
    }

    pub fn push(&mut self, x: MatRef<f64>, rows: &[usize]) -> Result<()> {
        let halves = rows.par_iter().map(|&row| {
            x.row(row).iter().map(|&value| f16::from_f32(value.clamp(-6e4, 6e4) as f32)).collect::<Vec<_>>()
        });
        let file = self.file.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        for row in halves.collect::<Vec<_>>() {
            file.write_all(bytemuck::cast_slice(&row)).map_err(unusable)?;
            self.hashes.push(xxh3_64(bytemuck::cast_slice(&row)));
        }
        Ok(())
    }

    /// These rows, each after `change` with its position among them.
    pub fn read(&self, rows: &[usize], change: impl Fn(usize, &mut [f32]) + Sync) -> Result<Tensor> {
        let mut numbers = vec![0f32; rows.len() * self.width];
        numbers.par_chunks_mut(self.width).zip(rows).enumerate().try_for_each(
            |(position, (numbers, &row))| {
                let (mut halves, start) =
                    (vec![f16::ZERO; self.width], SeekFrom::Start(2 * (row * self.width) as u64));
                let mut file = self.file.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                file.seek(start)
                    .and_then(|_| file.read_exact(bytemuck::cast_slice_mut(&mut halves)))
                    .map_err(unusable)?;
                drop(file);
                halves.convert_to_f32_slice(numbers);
                change(position, numbers);
                Ok::<_, Error>(())
            },
        )?;
        Ok(Tensor::from_vec(numbers, (rows.len(), self.width), &Device::Cpu)?)
    }
}
