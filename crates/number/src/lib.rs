//! Reads any spelling of a phone number into one key.
//!
//! ```
//! use numdip_number::{Options, Reader};
//!
//! let reader = Reader::new(&Options { region: Some("KE".parse()?), ..Options::default() });
//! assert_eq!(reader.read(b"0722 000 000")?.to_string(), "+254722000000");
//! assert_eq!(reader.read(b"sip:254722000000@pbx.example")?.digits(), 254_722_000_000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Text passes through three stages, none of which allocates:
//!
//! ```text
//! "Line 2" <sip:020-7946-0123@pbx>  ─unwrap→  020-7946-0123  ─spelling→  02079460123  ─reader→  +442079460123
//! ```
//!
//! Plain digits skip the first two. What the last knows of each country is compiled from
//! libphonenumber's metadata into static tables (`plan`), so there is nothing to start up.

mod digits;
mod error;
mod format;
mod number;
mod options;
mod plan;
mod reader;
mod region;
mod shortcut;
mod spelling;
mod unwrap;

pub use digits::value_of_eight;
pub use error::{NoNumber, UnknownName};
pub use format::Format;
pub use number::{MAX_DIGITS, Number, Prefix};
pub use options::{Numbers, Options, Renumbering};
pub use reader::Reader;
pub use region::Region;
pub use unwrap::dialled;
