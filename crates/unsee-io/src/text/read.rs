//! Reading delimited text.
//!
//! A column's type depends on all of its cells, so opening a file parses it. The batches are kept unless
//! they are large; then they are parsed again when they are wanted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;

use super::blocks::{Block, Blocks};
use super::cells::Kind;
use super::dialect::Dialect;
use super::split::{Grid, squeeze};
use crate::error::{Attempt, fail};
use crate::reader::{Batches, Request, Source};

/// The most memory that parsed columns are kept in.
const KEPT_BYTES: usize = 256 << 20;
const CHANGED: &str = "the file changed while it was read; run again when it is complete";

pub(crate) struct Table {
    path: PathBuf,
    dialect: Dialect,
    kinds: Vec<Kind>,
    /// One for each block.
    parts: Vec<Part>,
    /// The memory that is left to keep them in.
    room: usize,
}

/// Some columns of a block.
struct Part {
    rows: usize,
    kinds: Vec<Kind>,
    /// None if they are not kept.
    columns: Option<Vec<ArrayRef>>,
}

impl Table {
    pub fn open(path: &Path) -> Attempt<Self> {
        let dialect = Dialect::detect(Blocks::open(path)?.start()?)?;
        let kinds = match &dialect.declared {
            Some(declared) => declared.iter().map(|(kind, _)| *kind).collect(),
            None => vec![Kind::Boolean; dialect.names.len()],
        };
        let mut table = Self { path: path.to_owned(), dialect, kinds, parts: Vec::new(), room: KEPT_BYTES };
        table.scan(0..)?;
        table.settle()?;
        Ok(table)
    }

    /// Blocks that were parsed before a type widened may not even fit it, as booleans do not fit numbers.
    fn settle(&mut self) -> Attempt<()> {
        loop {
            let stale: Vec<_> =
                (0..self.parts.len()).filter(|&i| self.parts[i].kinds != self.kinds).collect();
            if stale.is_empty() {
                return Ok(());
            } else if self.scan(stale.iter().copied())? < stale.len() {
                fail!("{CHANGED}");
            }
        }
    }

    /// Parses the blocks with these numbers, widening the types until each fits. Gives how many there were.
    fn scan(&mut self, numbers: impl Iterator<Item = usize> + Send) -> Attempt<usize> {
        let all: Vec<_> = (0..self.kinds.len()).collect();
        let (mut blocks, mut count) = (self.blocks(numbers)?, 0);
        let size =
            |part: &Part| part.columns.iter().flatten().map(|c| c.get_array_memory_size()).sum::<usize>();
        loop {
            let parsed = self.parse_some(&mut blocks, &all)?;
            if parsed.is_empty() {
                return Ok(count);
            }
            count += parsed.len();
            for (number, mut part) in parsed {
                self.kinds.iter_mut().zip(&part.kinds).for_each(|(old, new)| *old = *new.max(old));
                self.room += self.parts.get(number).map_or(0, size);
                match self.room.checked_sub(size(&part)) {
                    Some(left) => self.room = left,
                    None => part.columns = None,
                }
                self.parts.splice(number..self.parts.len().min(number + 1), [part]);
            }
        }
    }

    /// The blocks with these rising numbers. Those between are not parsed.
    fn blocks<N: Iterator<Item = usize> + Send>(
        &self,
        mut numbers: N,
    ) -> Attempt<impl Iterator<Item = Attempt<(usize, Block)>> + Send + use<N>> {
        let (mut blocks, separator, mut next) = (Blocks::open(&self.path)?, self.dialect.separator, 0);
        blocks.skip(self.dialect.body)?;
        let mut get = move || {
            let Some(number) = numbers.next() else { return Ok(None) };
            for _ in std::mem::replace(&mut next, number + 1)..number {
                blocks.next(separator)?;
            }
            Ok(blocks.next(separator)?.map(|block| (number, block)))
        };
        Ok(std::iter::from_fn(move || get().transpose()))
    }

    /// Parses the next few blocks side by side; none at the end of the file.
    fn parse_some(
        &self,
        blocks: &mut (impl Iterator<Item = Attempt<(usize, Block)>> + Send),
        columns: &[usize],
    ) -> Attempt<Vec<(usize, Part)>> {
        let some = blocks.take((8 * rayon::current_num_threads()).min(128)).enumerate().par_bridge();
        let parse =
            |block: Attempt<_>| block.and_then(|(number, block)| Ok((number, self.parse(block, columns)?)));
        let mut parsed: Vec<_> = some.map(|(order, block)| (order, parse(block))).collect();
        parsed.sort_by_key(|(order, _)| *order);
        parsed.into_iter().map(|(_, part)| part).collect()
    }

    fn parse(&self, mut block: Block, columns: &[usize]) -> Attempt<Part> {
        if self.dialect.separator == b' ' {
            squeeze(&mut block.bytes);
        }
        let mut grid = Grid::new(&block, self.dialect.separator, self.kinds.len())?;
        if self.dialect.is_spaced {
            grid.trim();
        }
        let typed = columns.iter().map(|&column| match &self.dialect.declared {
            Some(declared) => Ok((self.kinds[column], self.declared(&grid, column, &declared[column].1)?)),
            None => {
                let mut kinds = Kind::TRIED.into_iter().filter(|&kind| kind >= self.kinds[column]);
                let parse = |kind: Kind| {
                    Some((kind, kind.parse(grid.column(column), self.dialect.decimals[column]).ok()?))
                };
                Ok(kinds.find_map(parse).ok_or("a column fits no type")?)
            }
        });
        let (kinds, columns) = typed.collect::<Attempt<(Vec<_>, Vec<_>)>>()?;
        Ok(Part { rows: grid.rows(), kinds, columns: Some(columns) })
    }

    fn declared(&self, grid: &Grid, column: usize, data_type: &DataType) -> Attempt<ArrayRef> {
        let options = CastOptions { safe: false, ..Default::default() };
        let misfit = match self.kinds[column].parse(grid.column(column), self.dialect.decimals[column]) {
            Ok(values) => match cast_with_options(&values, data_type, &options) {
                Ok(values) => return Ok(values),
                Err(_) => "a value out of range".into(),
            },
            Err(cell) => format!("{cell:.40}"),
        };
        let name = &self.dialect.names[column];
        fail!(
            "the header says that {name} is {data_type}, but it holds {misfit}; mend the header or the cell"
        )
    }
}

impl Source for Table {
    fn schema(&self) -> SchemaRef {
        let fields = self.dialect.names.iter().enumerate().map(|(column, name)| {
            let declared = self.dialect.declared.as_ref().map(|declared| declared[column].1.clone());
            let field = Field::new(name, declared.unwrap_or_else(|| self.kinds[column].data_type()), true);
            crate::with_unit(field, self.dialect.units[column].as_deref())
        });
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    fn rows(&self) -> usize {
        self.parts.iter().map(|part| part.rows).sum()
    }

    fn keep_text(&mut self, columns: &[usize]) -> Attempt<()> {
        if self.dialect.declared.is_none() {
            columns.iter().for_each(|&column| self.kinds[column] = Kind::Text);
        }
        self.settle()
    }

    fn batches(&self, request: Request) -> Attempt<Batches<'_>> {
        let schema = Arc::new(self.schema().project(&request.columns)?);
        let wanted = request.across(self.parts.iter().map(|part| part.rows));
        let absent = wanted.iter().map(|(i, _)| *i).filter(|&i| self.parts[i].columns.is_none());
        let absent: Vec<_> = absent.collect();
        let mut blocks = (!absent.is_empty()).then(|| self.blocks(absent.into_iter())).transpose()?;
        let mut parsed = Vec::new().into_iter();
        Ok(Box::new(wanted.into_iter().map(move |(number, rows)| {
            let columns = match &self.parts[number].columns {
                Some(kept) => request.columns.iter().map(|&column| kept[column].clone()).collect(),
                None => {
                    if let Some(blocks) = blocks.as_mut().filter(|_| parsed.len() == 0) {
                        parsed = self.parse_some(blocks, &request.columns)?.into_iter();
                    }
                    let part = parsed.next().filter(|(_, part)| part.rows == self.parts[number].rows);
                    part.and_then(|(_, part)| part.columns).ok_or(CHANGED)?
                }
            };
            let batch = RecordBatch::try_new(schema.clone(), columns).map_err(|_| CHANGED)?;
            Ok(batch.slice(rows.start, rows.len()))
        })))
    }
}
