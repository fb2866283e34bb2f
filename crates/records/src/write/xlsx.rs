//! xlsx out. Every value is a text cell, so that no number loses digits and nothing is a formula.
//!
//! Rows wait in unnamed temporary files until the workbook is zipped. A full sheet is followed by
//! another, under the same header.

use std::io::{self, Seek, Write};

use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::encoder::staged_cells;
use super::{invalid, utf8};

const SHEET_ROWS: u32 = 1_048_576;
const CELL_CHARACTERS: usize = 32_767;
/// Wide enough for a number with its country code.
const MIN_COLUMN_WIDTH: usize = 16;

pub(super) struct Xlsx<W> {
    out: W,
    workbook: Workbook,
    names: Vec<String>,
    /// Keeps a cell text after it is edited, too. Cells take it from their columns.
    text_format: Format,
    sheets: usize,
    next_row: u32,
}

impl<W: Write> Xlsx<W> {
    pub fn new(names: &[String], out: W) -> io::Result<Self> {
        let (workbook, names) = (Workbook::new(), names.to_vec());
        let text_format = Format::new().set_num_format("@");
        let mut xlsx = Self { out, workbook, names, text_format, sheets: 0, next_row: 0 };
        xlsx.add_sheet().map_err(io::Error::other)?;
        Ok(xlsx)
    }

    pub fn take(&mut self, rows: &[u8]) -> io::Result<()> {
        for (cell, column) in staged_cells(rows).zip((0..self.names.len()).cycle()) {
            let text = utf8(cell.unwrap_or_default())?;
            if text.len() > CELL_CHARACTERS && text.encode_utf16().count() > CELL_CHARACTERS {
                return Err(invalid(format!(
                    "a value of {:?} is longer than the {CELL_CHARACTERS} characters that an xlsx \
                     cell holds; choose another --format",
                    self.names[column]
                )));
            }
            self.cell(column, text).map_err(io::Error::other)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        // Zipped apart from the output, whose errors then keep their kind.
        let mut zipped = tempfile::tempfile()?;
        self.workbook.save_to_writer(&zipped).map_err(io::Error::other)?;
        zipped.rewind()?;
        io::copy(&mut zipped, &mut self.out)?;
        Ok(self.out)
    }

    fn cell(&mut self, column: usize, text: &str) -> Result<(), XlsxError> {
        if self.next_row == SHEET_ROWS {
            self.add_sheet()?;
        }
        if !text.is_empty() {
            let sheet = self.workbook.worksheet_from_index(self.sheets - 1)?;
            sheet.write_string(self.next_row, column as u16, text)?;
        }
        self.next_row += u32::from(column + 1 == self.names.len());
        Ok(())
    }

    fn add_sheet(&mut self) -> Result<(), XlsxError> {
        let header_format = self.text_format.clone().set_bold();
        let sheet = self.workbook.add_worksheet_with_constant_memory()?;
        sheet.set_freeze_panes(1, 0)?;
        for (column, name) in (0..).zip(&self.names) {
            sheet.set_column_width(column, (name.len() + 2).clamp(MIN_COLUMN_WIDTH, 60) as f64)?;
            sheet.set_column_format(column, &self.text_format)?;
            sheet.write_string_with_format(0, column, name, &header_format)?;
        }
        self.sheets += 1;
        self.next_row = 1;
        Ok(())
    }
}
