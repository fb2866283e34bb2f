//! Parquet's values as the text that a CSV export of them would hold.

use std::fmt::Display;
use std::io::Write;

use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::Offset;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::schema::types::ColumnDescriptor;

/// What a column's stored values stand for.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    Uuid,
    Decimal { scale: usize },
    Date,
    Clock { nanoseconds: i128 },
    Timestamp { nanoseconds: i128, utc: bool },
}

impl Meaning {
    pub(super) fn of(column: &ColumnDescriptor) -> Self {
        let nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => Self::Timestamp {
                nanoseconds: nanoseconds(&time.unit),
                utc: time.is_adjusted_to_u_t_c,
            },
            (Some(LogicalType::Time(time)), _) => {
                Self::Clock { nanoseconds: nanoseconds(&time.unit) }
            }
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (_, ConvertedType::TIMESTAMP_MILLIS) => {
                Self::Timestamp { nanoseconds: 1_000_000, utc: true }
            }
            (_, ConvertedType::TIMESTAMP_MICROS) => {
                Self::Timestamp { nanoseconds: 1_000, utc: true }
            }
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::DECIMAL) => {
                Self::Decimal { scale: column.type_scale().clamp(0, 76) as usize }
            }
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ => Self::Plain,
        }
    }
}

/// A stored value.
pub(super) trait Value {
    fn push(&self, meaning: Meaning, out: &mut Vec<u8>);
}

fn show(out: &mut Vec<u8>, value: impl Display) {
    write!(out, "{value}").expect("a vector takes every write");
}

fn push_integer(value: i128, meaning: Meaning, out: &mut Vec<u8>) {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().separator(b' ');
    // A time past the year 9999, which some writers use for "never", stays a number.
    let civil = |nanoseconds: i128| {
        Some(Offset::UTC.to_datetime(jiff::Timestamp::from_nanosecond(value * nanoseconds).ok()?))
    };
    match meaning {
        Meaning::Date if let Some(time) = civil(86_400_000_000_000) => show(out, time.date()),
        Meaning::Clock { nanoseconds } if let Some(time) = civil(nanoseconds) => {
            show(out, time.time())
        }
        Meaning::Timestamp { nanoseconds, utc } if let Some(time) = civil(nanoseconds) => {
            PRINTER.print_datetime(&time, &mut *out).expect("a vector takes every write");
            out.extend(utc.then_some(b'Z'));
        }
        Meaning::Decimal { scale: scale @ 1.. } => {
            let digits = format!("{:01$}", value.unsigned_abs(), scale + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale);
            show(out, format_args!("{}{whole}.{fraction}", if value < 0 { "-" } else { "" }));
        }
        _ => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}

macro_rules! values {
    (integers $($signed:ty as $unsigned:ty),+; others $($other:ty),+) => {
        $(impl Value for $signed {
            fn push(&self, meaning: Meaning, out: &mut Vec<u8>) {
                match meaning {
                    Meaning::Plain => out.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes()),
                    Meaning::Unsigned => push_integer((*self as $unsigned).into(), meaning, out),
                    _ => push_integer((*self).into(), meaning, out),
                }
            }
        })+
        $(impl Value for $other {
            fn push(&self, _: Meaning, out: &mut Vec<u8>) {
                show(out, self);
            }
        })+
    };
}

values!(integers i32 as u32, i64 as u64; others bool, f32, f64);

impl Value for Int96 {
    fn push(&self, _: Meaning, out: &mut Vec<u8>) {
        push_integer(
            self.to_micros().into(),
            Meaning::Timestamp { nanoseconds: 1_000, utc: true },
            out,
        );
    }
}

impl Value for ByteArray {
    fn push(&self, meaning: Meaning, out: &mut Vec<u8>) {
        match (meaning, self.data()) {
            (Meaning::Decimal { .. }, bytes @ [first, ..]) if bytes.len() <= 16 => {
                let sign = i128::from(*first as i8 >> 7);
                push_integer(
                    bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte)),
                    meaning,
                    out,
                );
            }
            (Meaning::Uuid, bytes) => bytes.iter().enumerate().for_each(|(place, byte)| {
                show(
                    out,
                    format_args!(
                        "{}{byte:02x}",
                        if [4, 6, 8, 10].contains(&place) { "-" } else { "" }
                    ),
                );
            }),
            (_, bytes) => out.extend_from_slice(bytes),
        }
    }
}

impl Value for FixedLenByteArray {
    fn push(&self, meaning: Meaning, out: &mut Vec<u8>) {
        ByteArray::push(self, meaning, out);
    }
}
