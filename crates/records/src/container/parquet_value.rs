//! Parquet's values as the text that a CSV export of them would hold.

use std::fmt::Display;
use std::io::Write;

use jiff::SignedDuration;
use jiff::fmt::temporal::DateTimePrinter;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::schema::types::ColumnDescriptor;

/// What a column's stored values stand for.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    Uuid,
    HalfFloat,
    Interval,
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
            (Some(LogicalType::Float16), _) => Self::HalfFloat,
            (_, ConvertedType::INTERVAL) => Self::Interval,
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
        let since = SignedDuration::try_from_nanos_i128(value * nanoseconds)?;
        jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since).ok()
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
            (Meaning::Decimal { .. }, bytes @ [first, ..]) => {
                let sign = i128::from(*first as i8 >> 7);
                let more =
                    |value: i128, &byte| value.checked_mul(256)?.checked_add(i128::from(byte));
                match bytes.iter().try_fold(sign, more) {
                    Some(value) => push_integer(value, meaning, out),
                    // It has over 38 digits. This is what a spreadsheet shows for too many.
                    None => out.extend_from_slice(b"#NUM!"),
                }
            }
            (Meaning::HalfFloat, &[low, high]) => show(out, half::f16::from_le_bytes([low, high])),
            (Meaning::Interval, bytes) if let (&[months, days, ms], []) = bytes.as_chunks() => {
                let [months, days, ms] = [months, days, ms].map(u32::from_le_bytes);
                show(out, format_args!("P{months}M{days}DT{}S", f64::from(ms) / 1000.0));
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

#[cfg(test)]
mod tests {
    use super::*;

    fn text(value: impl Value, meaning: Meaning) -> String {
        let mut out = Vec::new();
        value.push(meaning, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn rare_types_and_the_last_day_are_text_too() {
        let wide = |fill, last| ByteArray::from([&[fill; 31][..], &[last]].concat());
        assert_eq!(text(wide(0, 42), Meaning::Decimal { scale: 4 }), "0.0042");
        assert_eq!(text(wide(0xff, 0xfe), Meaning::Decimal { scale: 1 }), "-0.2");
        assert_eq!(text(ByteArray::from(vec![0, 0x3e]), Meaning::HalfFloat), "1.5");
        let interval = [1_u32, 2, 3500].map(u32::to_le_bytes).concat();
        assert_eq!(text(ByteArray::from(interval), Meaning::Interval), "P1M2DT3.5S");
        assert_eq!(text(2_932_896, Meaning::Date), "9999-12-31");
    }
}
