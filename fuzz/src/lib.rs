//! What the fuzz targets share. `fuzz/run` runs them.

use numdip_number::Number;
use numdip_records::{Error, Input, Options, Reader, Request};
use numdip_wire::{Dip, Value};

/// A cell's column, its text, and whether that is JSON.
pub type Field = (String, Vec<u8>, bool);

/// Each row's fields, if the input can be read.
pub fn read(bytes: &[u8], options: &Options, chunk_bytes: usize) -> Option<Vec<Vec<Field>>> {
    let request = Request { all: true, text: true, ..Request::default() };
    let reader = Reader::new(options, &request).ok()?.chunk_bytes(chunk_bytes).threads(1);
    let parts = reader.read_all(&[Input::from_bytes("input", bytes)], Vec::new, |rows, batch| {
        rows.extend(batch.rows().map(|row| {
            let named = |(column, cell): (usize, numdip_records::Cell)| {
                (batch.columns()[column].clone(), cell.text.to_vec(), cell.json)
            };
            let mut fields = Vec::from_iter(row.cells().map(named));
            fields.sort();
            fields
        }));
        Ok::<_, Error>(())
    });
    Some(parts.ok()?.concat())
}

/// Reads the input whole and in small chunks, which must give the same.
pub fn read_alike(bytes: &[u8], options: &Options, chunk_bytes: u8) -> Option<Vec<Vec<Field>>> {
    let whole = read(bytes, options, 1 << 16);
    assert_eq!(whole, read(bytes, options, chunk_bytes.into()));
    whole
}

/// Any outcome of a look-up, with `value` as the table's.
pub fn dip(choice: u8, value: &[u8]) -> Dip<'_> {
    let number = Number::from_digits(12_025_550_143).expect("it is a number");
    match choice % 5 {
        0 => Dip::Found(number, Value::Text(value)),
        1 => Dip::Found(number, Value::Number(number)),
        2 => Dip::Missed(number),
        3 => Dip::NoNumber,
        _ => Dip::Failed,
    }
}
