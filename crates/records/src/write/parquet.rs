//! Parquet out. Every column is an optional string, because `0042` is a value and not an integer.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::encoder::staged_cells;

const ROW_GROUP_BYTES: usize = 32 << 20;
/// Few enough values that their handles stay in the processor's cache.
const BATCH_ROWS: usize = 2048;

pub(super) struct Parquet<W: Write + Send> {
    writer: SerializedFileWriter<W>,
    columns: Vec<Column>,
    held_bytes: usize,
}

/// One column of the row group that is being gathered.
#[derive(Default)]
struct Column {
    text: Vec<u8>,
    /// 1 for a value and 0 for a null: Parquet's definition levels.
    levels: Vec<i16>,
    lengths: Vec<u32>,
}

impl<W: Write + Send> Parquet<W> {
    pub fn new(names: &[String], out: W) -> io::Result<Self> {
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = schema(names)
            .and_then(|schema| SerializedFileWriter::new(out, schema.into(), properties.into()));
        let columns = names.iter().map(|_| Column::default()).collect();
        Ok(Self { writer: writer.map_err(to_io)?, columns, held_bytes: 0 })
    }

    pub fn take(&mut self, rows: &[u8]) -> io::Result<()> {
        for (cell, index) in staged_cells(rows).zip((0..self.columns.len()).cycle()) {
            let column = &mut self.columns[index];
            column.levels.push(cell.is_some().into());
            if let Some(text) = cell {
                column.text.extend_from_slice(text);
                column.lengths.push(text.len() as u32);
            }
        }
        self.held_bytes += rows.len();
        if self.held_bytes < ROW_GROUP_BYTES { Ok(()) } else { self.row_group().map_err(to_io) }
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.held_bytes > 0 {
            self.row_group().map_err(to_io)?;
        }
        // Flushed here, because `into_inner` would turn a closed pipe into mere text.
        self.writer.flush()?;
        self.writer.into_inner().map_err(to_io)
    }

    fn row_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for column in &mut self.columns {
            let Column { text, levels, lengths } = std::mem::take(column);
            let (mut text, mut lengths) = (Bytes::from(text), lengths.into_iter());
            let mut writer = group.next_column()?.expect("the schema has each of our columns");
            for levels in levels.chunks(BATCH_ROWS) {
                let present = levels.iter().filter(|&&level| level == 1).count();
                let values = lengths.by_ref().take(present);
                let values: Vec<ByteArray> =
                    values.map(|length| text.split_to(length as usize).into()).collect();
                writer.typed::<ByteArrayType>().write_batch(&values, Some(levels), None)?;
            }
            writer.close()?;
        }
        self.held_bytes = 0;
        group.close().map(drop)
    }
}

fn schema(names: &[String]) -> Result<Type> {
    let fields = names.iter().map(|name| {
        Type::primitive_type_builder(name, PhysicalType::BYTE_ARRAY)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(Some(LogicalType::String))
            .build()
            .map(Arc::new)
    });
    Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?).build()
}

fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |io| *io),
        other => io::Error::other(other),
    }
}
