//! A Parquet file. Each leaf of its schema is a column, named `a.b` if it is nested. A leaf inside
//! a list gives the text of a JSON array, and a null gives an empty field.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::basic::Compression;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::parquet_value::{Meaning, Value};
use crate::input::Stream;
use crate::write::{push_csv_field, push_json_string};
use crate::{MAX_COLUMNS, Problem};

/// How many values, over all columns, are decoded at a time.
const BATCH_VALUES: usize = 16_384;

pub(super) fn open(file: File) -> Result<Stream, Problem> {
    let file = SerializedFileReader::new(file).map_err(|error| super::damaged("Parquet", error))?;
    let schema = file.metadata().file_metadata().schema_descr();
    if schema.num_columns() > MAX_COLUMNS {
        return Err(Problem::TooManyColumns);
    }
    let mut chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
    if chunks.any(|it| matches!(it.compression(), Compression::BROTLI(_) | Compression::LZO)) {
        let problem =
            "its Brotli or LZO compression is not read; write it with zstd, snappy or gzip";
        return Err(Problem::Invalid(problem.into()));
    }
    let mut header = Vec::new();
    for column in schema.columns() {
        let is_wrapper =
            |part: &str| column.max_rep_level() > 0 && ["list", "element", "item"].contains(&part);
        let parts = column
            .path()
            .parts()
            .iter()
            .enumerate()
            .filter(|(depth, part)| *depth == 0 || !is_wrapper(part));
        push_csv_field(
            &mut header,
            Vec::from_iter(parts.map(|(_, part)| &**part)).join(".").as_bytes(),
        );
        header.push(b',');
    }
    end_line(&mut header);
    Ok(Box::new(Lines { file, next_group: 0, leaves: Vec::new(), text: Cursor::new(header) }))
}

fn end_line(text: &mut [u8]) {
    if let Some(last) = text.last_mut() {
        *last = b'\n';
    }
}

struct Lines {
    file: SerializedFileReader<File>,
    next_group: usize,
    leaves: Vec<Box<dyn Leaf>>,
    text: Cursor<Vec<u8>>,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            self.text.set_position(0);
            self.text.get_mut().clear();
            // The library panics on some kinds of damage.
            let filled = catch_unwind(AssertUnwindSafe(|| self.fill()));
            let filled = filled
                .unwrap_or_else(|_| Err(ParquetError::General("a page cannot be decoded".into())));
            filled.map_err(|error| io::Error::other(super::damaged("Parquet", error)))?;
        }
        self.text.read(buffer)
    }
}

impl Lines {
    /// Turns the next rows into text. There is none at the end of the file.
    fn fill(&mut self) -> Result<(), ParquetError> {
        loop {
            let (most, mut rows) = (BATCH_VALUES.div_ceil(self.leaves.len().max(1)), None);
            for leaf in &mut self.leaves {
                let decoded = leaf.decode(most)?;
                if rows.replace(decoded).is_some_and(|rows| rows != decoded) {
                    return Err(ParquetError::General("its columns differ in length".into()));
                }
            }
            let text = self.text.get_mut();
            for _ in 0..rows.unwrap_or(0) {
                self.leaves.iter_mut().for_each(|leaf| leaf.push_field(text));
                end_line(text);
            }
            if !text.is_empty() || self.next_group == self.file.num_row_groups() {
                return Ok(());
            }
            let group = self.file.get_row_group(self.next_group)?;
            let columns = group.metadata().schema_descr().columns().iter().enumerate();
            let leaves =
                columns.map(|(index, column)| Ok(leaf(group.get_column_reader(index)?, column)));
            self.leaves = leaves.collect::<Result<_, ParquetError>>()?;
            self.next_group += 1;
        }
    }
}

/// One column of one row group.
trait Leaf: Send {
    /// Decodes up to `rows` more rows, and says how many there were.
    fn decode(&mut self, rows: usize) -> Result<usize, ParquetError>;
    /// Appends the next row's field, and a comma.
    fn push_field(&mut self, out: &mut Vec<u8>);
}

fn leaf(reader: ColumnReader, column: &ColumnDescriptor) -> Box<dyn Leaf> {
    match reader {
        ColumnReader::BoolColumnReader(reader) => Typed::boxed(reader, column),
        ColumnReader::Int32ColumnReader(reader) => Typed::boxed(reader, column),
        ColumnReader::Int64ColumnReader(reader) => Typed::boxed(reader, column),
        ColumnReader::Int96ColumnReader(reader) => Typed::boxed(reader, column),
        ColumnReader::FloatColumnReader(reader) => Typed::boxed(reader, column),
        ColumnReader::DoubleColumnReader(reader) => Typed::boxed(reader, column),
        ColumnReader::ByteArrayColumnReader(reader) => Typed::boxed(reader, column),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => Typed::boxed(reader, column),
    }
}

struct Typed<T: DataType> {
    reader: ColumnReaderImpl<T>,
    meaning: Meaning,
    /// The definition level of a value that is not null.
    defined: i16,
    repeats: bool,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Vec<T::T>,
    next_level: usize,
    next_value: usize,
}

impl<T: DataType<T: Value>> Typed<T> {
    fn boxed(reader: ColumnReaderImpl<T>, column: &ColumnDescriptor) -> Box<dyn Leaf> {
        Box::new(Self {
            reader,
            meaning: Meaning::of(column),
            defined: column.max_def_level(),
            repeats: column.max_rep_level() > 0,
            definitions: Vec::new(),
            repetitions: Vec::new(),
            values: Vec::new(),
            next_level: 0,
            next_value: 0,
        })
    }

    /// Appends the next value, and says whether there was one.
    fn push_value(&mut self, out: &mut Vec<u8>) -> bool {
        let is_defined =
            self.definitions.get(self.next_level).is_none_or(|&level| level == self.defined);
        self.next_level += 1;
        if is_defined {
            self.values[self.next_value].push(self.meaning, out);
            self.next_value += 1;
        }
        is_defined
    }

    fn array(&mut self) -> Vec<u8> {
        let (mut array, mut item) = (Vec::new(), Vec::new());
        loop {
            item.clear();
            let is_defined = self.push_value(&mut item);
            let is_last = self.repetitions.get(self.next_level).is_none_or(|&level| level == 0);
            if array.is_empty() && is_last && !is_defined {
                return array;
            }
            array.push(if array.is_empty() { b'[' } else { b',' });
            // A null keeps the items of a list's leaves in step.
            if is_defined {
                push_json_string(&mut array, &String::from_utf8_lossy(&item));
            } else {
                array.extend_from_slice(b"null");
            }
            if is_last {
                array.push(b']');
                return array;
            }
        }
    }
}

impl<T: DataType<T: Value>> Leaf for Typed<T> {
    fn decode(&mut self, rows: usize) -> Result<usize, ParquetError> {
        let Self { definitions, repetitions, values, .. } = self;
        definitions.clear();
        repetitions.clear();
        values.clear();
        (self.next_level, self.next_value) = (0, 0);
        Ok(self.reader.read_records(rows, Some(definitions), Some(repetitions), values)?.0)
    }

    fn push_field(&mut self, out: &mut Vec<u8>) {
        let start = out.len();
        if self.repeats {
            push_csv_field(out, &self.array());
        } else if self.push_value(out) && crate::write::needs_quotes(&out[start..]) {
            let text = out.split_off(start);
            push_csv_field(out, &text);
        }
        out.push(b',');
    }
}
