//! One sheet of an Excel workbook.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetType, SheetVisible, Xlsx};
use memchr::memrchr;
use zip::ZipArchive;

use crate::input::Stream;
use crate::write::push_csv_field;
use crate::{MAX_COLUMNS, MAX_RECORD_BYTES, Problem, Reader, naming, same_name};

/// A workbook's shared strings and styles are held in memory. Its sheets are streamed.
const MAX_HELD_BYTES: usize = 512 << 20;
/// How far down a sheet its header is looked for.
const HEADER_ROWS: u32 = 100;
const MAX_ROWS: u32 = 1 << 20;

type Workbook = Xlsx<BufReader<File>>;

pub(super) fn open(reader: &Reader, file: File) -> Result<Stream, Problem> {
    check_sizes(&file)?;
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let sheet = choose_sheet(reader, &mut workbook)?;
    let mut cells = workbook.worksheet_cells_reader(&sheet).map_err(damaged)?;
    let mut out = BufWriter::with_capacity(128 << 10, tempfile::tempfile()?);
    let (mut row, mut column, mut width) = (0, 0, 0);
    let (mut text, mut field) = (Vec::new(), Vec::new());
    // Rows are filled out, as a spreadsheet does when it saves CSV.
    let end_row = |out: &mut BufWriter<File>, column: u32, width: u32| {
        (column..width).try_for_each(|_| out.write_all(b","))?;
        out.write_all(b"\n")
    };
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        text.clear();
        push_value(&mut text, &cell.value)?;
        let place = cell.pos;
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            return Err(Problem::Invalid(format!(
                "the formula in row {} has never been worked out; open the workbook in a spreadsheet, and save it",
                place.0 + 1
            )));
        } else if text.is_empty() {
            continue;
        } else if place.1 as usize >= MAX_COLUMNS {
            return Err(Problem::TooManyColumns);
        } else if place < (row, column) || place.0 >= MAX_ROWS {
            return Err(damaged("a cell is out of place"));
        }
        while row < place.0 {
            end_row(&mut out, column, if column == 0 && row + 1 < place.0 { 0 } else { width })?;
            (row, column) = (row + 1, 0);
        }
        field.clear();
        field.resize((place.1 - column) as usize, b',');
        push_csv_field(&mut field, &text);
        out.write_all(&field)?;
        (column, width) = (place.1, width.max(place.1));
    }
    end_row(&mut out, column, width)?;
    let mut file = out.into_inner().map_err(io::IntoInnerError::into_error)?;
    file.rewind()?;
    Ok(Box::new(file))
}

/// Refuses a workbook that would not fit in memory. The sizes that it declares could be false.
fn check_sizes(file: &File) -> Result<(), Problem> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let (mut buffer, mut held) = (vec![0; 64 << 10], 0);
    for index in 0..archive.len() {
        let (mut part, mut since_tag) = (archive.by_index(index).map_err(damaged)?, 0);
        let name = part.name_raw().to_ascii_lowercase();
        let is_held = !name.starts_with(b"xl/worksheets/");
        while name.ends_with(b".xml") || name.ends_with(b".rels") {
            let read = part.read(&mut buffer).map_err(damaged)?;
            since_tag = memrchr(b'<', &buffer[..read]).map_or(since_tag + read, |tag| read - tag);
            held += if is_held { read } else { 0 };
            if since_tag > MAX_RECORD_BYTES {
                return Err(Problem::RecordTooLong);
            } else if held > MAX_HELD_BYTES {
                let limit = MAX_HELD_BYTES >> 20;
                let problem =
                    format!("the workbook's text is past the limit of {limit} MiB; save it as CSV");
                return Err(Problem::Invalid(problem));
            } else if read == 0 {
                break;
            }
        }
    }
    Ok(())
}

/// The sheet that was named, or else the one visible sheet that holds most of the requested columns.
fn choose_sheet(reader: &Reader, workbook: &mut Workbook) -> Result<String, Problem> {
    let sheets = workbook.sheets_metadata().to_vec();
    let names = Vec::from_iter(sheets.iter().map(|sheet| sheet.name.clone()));
    if let Some(wanted) = &reader.options.sheet {
        let position = || wanted.parse::<usize>().ok()?.checked_sub(1);
        let found = crate::find_name(wanted, &names).or_else(position).and_then(|at| names.get(at));
        let unknown = || {
            Problem::Invalid(format!("no sheet {wanted:?}; the sheets are {}", names.join(", ")))
        };
        return found.cloned().ok_or_else(unknown);
    }
    let mut scored = Vec::new();
    for sheet in sheets
        .iter()
        .filter(|it| it.visible == SheetVisible::Visible && it.typ == SheetType::WorkSheet)
    {
        scored.extend(
            columns_held(reader, workbook, &sheet.name)?.map(|held| (held, sheet.name.as_str())),
        );
    }
    let most = scored.iter().map(|&(held, _)| held).max();
    let best = Vec::from_iter(
        scored.iter().filter(|&&(held, _)| Some(held) == most).map(|&(_, name)| name),
    );
    match best[..] {
        [] => names.into_iter().next().ok_or_else(|| damaged("it has no sheet")),
        [only] => Ok(only.into()),
        _ => Err(Problem::Invalid(format!(
            "choose one of the sheets with --sheet: {}",
            best.join(", ")
        ))),
    }
}

/// How many of the requested names are near the top of a sheet. `None` if it is empty.
fn columns_held(
    reader: &Reader,
    workbook: &mut Workbook,
    sheet: &str,
) -> Result<Option<usize>, Problem> {
    let (mut missing, mut is_empty) = (naming::names_wanted(reader), true);
    let wanted = missing.len();
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let mut text = Vec::new();
        push_value(&mut text, cell.get_value())?;
        is_empty &= text.is_empty();
        let text = String::from_utf8_lossy(&text);
        missing.retain(|spellings| !spellings.iter().any(|name| same_name(name, &text)));
        if !is_empty && (missing.is_empty() || cell.get_position().0 >= HEADER_ROWS) {
            break;
        }
    }
    Ok((!is_empty).then_some(wanted - missing.len()))
}

fn push_value(out: &mut Vec<u8>, value: &DataRef) -> io::Result<()> {
    match value {
        DataRef::Empty => Ok(()),
        DataRef::SharedString(text) => out.write_all(text.as_bytes()),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            out.write_all(text.as_bytes())
        }
        DataRef::Int(number) => write!(out, "{number}"),
        DataRef::Float(number) if number.fract() == 0.0 => write!(out, "{number}"),
        // A spreadsheet shows 15 digits. The rest are noise, as in 0.30000000000000004.
        DataRef::Float(number) => {
            write!(out, "{}", format!("{number:.14e}").parse().unwrap_or(*number))
        }
        DataRef::Bool(value) => write!(out, "{}", if *value { "TRUE" } else { "FALSE" }),
        DataRef::DateTime(time) => push_time(out, time),
        DataRef::Error(error) => write!(out, "{error}"),
    }
}

fn push_time(out: &mut Vec<u8>, time: &ExcelDateTime) -> io::Result<()> {
    if time.is_duration() || time.as_f64() < 1.0 {
        let ms = (time.as_f64().abs() * 86_400_000.0).round() as i64;
        let (sign, seconds) = (if time.as_f64() < 0.0 { "-" } else { "" }, ms / 1000);
        write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        return if ms % 1000 == 0 { Ok(()) } else { write!(out, ".{:03}", ms % 1000) };
    }
    let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
    write!(out, "{year:04}-{month:02}-{day:02}")?;
    match (hour, minute, second, millisecond) {
        (0, 0, 0, 0) => Ok(()),
        (.., 0) => write!(out, " {hour:02}:{minute:02}:{second:02}"),
        _ => write!(out, " {hour:02}:{minute:02}:{second:02}.{millisecond:03}"),
    }
}

fn damaged(cause: impl ToString) -> Problem {
    super::damaged("xlsx", cause)
}
