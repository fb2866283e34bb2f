//! The immutable table file: a [`Builder`] over sorted rows, and a [`File`] that reads bytes.
//!
//! ```text
//! file    = magic  group…  codebook…  footer  trailer
//! group   = column…  fingerprints  head        up to 65,535 keys, or about 2 MB of text
//! head    = key index, each key's run of rows, times, and where the group's columns are
//! ```
//!
//! Every section has a checksum, held by the section that points at it and verified when the
//! section is first touched, so one look-up reads one group of a file of any size. A key owns a
//! run of rows; an empty run records that the key was deleted. Columns are known by number, and
//! naming them is the store's job. `docs/file-format.md` specifies each byte.

mod builder;
mod bytes;
mod column;
mod cursor;
mod draft;
mod file;
mod group;
mod guide;
mod index;
mod key;
mod packed;
mod search;
mod section;
mod texts;
mod times;
mod vector;

pub use builder::{Builder, Built};
pub use column::{Column, Digits, Values};
pub use cursor::Cursor;
pub use draft::{Marks, Rows};
pub use file::File;
pub use group::{Entry, Group, Row};
pub use key::{Key, KeyBuf, KeyList, Match};
pub use numdip_field::Cell;
pub use packed::{Packed, partition_point};
pub use texts::{Texts, TextsBuf};
pub use vector::{at_full_width, prefetch, prefetch_value};

pub use crate::bytes::{put_varint, take_varint};

/// Why a table file cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A checksum does not match, or the file is cut short.
    #[error("the file is damaged")]
    Damaged,
    /// The file is whole, in a format that this release does not know.
    #[error("the file was written by a newer numdip")]
    NewerFormat,
}

/// The result of reading from a table file.
pub type Result<T> = std::result::Result<T, Error>;
