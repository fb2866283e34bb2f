//! Reads users' files into records, and writes records back.
//!
//! ```text
//! paths ─find→ Input ─open→ Source ─cut→ Chunk ─parse→ Batch ─→ Row ─→ Cell
//!                      │             │            │
//!             unpack, decode,   whole records,   on any thread; cells point
//!             sniff, header     in input order   into the chunk's bytes
//! ```
//!
//! A [`Reader`] joins the user's [`Options`] to the caller's [`Request`]. [`read_all`] hands every
//! [`Batch`] to a closure on all cores. [`Reader::run`] drives a [`Job`], which sees each chunk
//! before it is split and gets its results back in input order.
//!
//! ```
//! use numdip_records::{Error, Input, Options, Request, read_all};
//!
//! let inputs = [Input::from_bytes("calls.csv", "id;called\n1;2025550143\n")];
//! let request = Request { columns: vec!["Called".into()], ..Request::default() };
//! let found = read_all(&inputs, &Options::default(), &request, Vec::new, |found, batch| {
//!     let called = batch.require(0)?;
//!     found.extend(batch.rows().map(|row| row.text(called).to_vec()));
//!     Ok::<_, Error>(())
//! })?;
//! assert_eq!(found.concat(), [b"2025550143"]);
//! # Ok::<_, Error>(())
//! ```

mod batch;
mod chunk;
mod columns;
mod container;
mod delimited;
mod driver;
mod edit;
mod error;
mod fixed;
mod format;
mod input;
mod layout;
mod limits;
mod lines;
mod naming;
mod open;
mod options;
mod pack;
mod reader;
mod rows;
mod shape;
mod simd;
mod source;
mod structured;
mod syntax;
pub mod time;
mod unpack;
pub mod write;

pub use batch::{Batch, Column, Fault, Passed, Row, Span};
pub use chunk::Chunk;
pub use delimited::{Dialect, Escape};
pub use driver::Job;
pub use edit::{Edit, Editor, Splice};
pub use error::{Error, Problem};
pub use format::{Compression, InputFormat};
pub use input::{Input, Remote, Selection, find, is_among};
pub use layout::built_in_layouts;
pub use limits::{MAX_COLUMNS, MAX_DEPTH, MAX_RECORD_BYTES};
pub use numdip_field::{Cell, find_name, position, same_name};
pub use options::{KeyTest, Options, Request};
pub use options::{parse_delimiter, parse_rename};
pub use pack::{Content, Packer, Piece};
pub use reader::{Reader, read_all};
pub use shape::{Align, Framing, Padding, Shape};
pub use source::Source;
pub use structured::{
    JsonRules, json_any_item, json_field, json_fingerprint, json_items_fingerprint,
};
