//! The one language for filtering, grouping and sorting records.
//!
//! ```text
//! 'carrier=alpha'  'called~55512'  or  'duration>800'
//! └─── Term ────┘  └─── Term ───┘      └─── Term ───┘
//! └────────── example ──────────┘      └─ example ──┘
//! ```
//!
//! A [`Filter`] narrows a list of rows one term at a time, so that whatever holds the rows can
//! answer in its own way: see [`Records`]. [`Groups`] and [`Sorter`] take the rows that are left,
//! in bounded memory, and those of different threads can be merged.

mod aggregate;
mod decimal;
mod error;
mod filter;
mod groups;
mod judge;
mod literal;
mod ordering;
mod sorter;
mod syntax;
mod term;

pub use aggregate::Aggregate;
pub use decimal::{comma_decimal, decimal, may_part_thousands};
pub use error::{Error, Result};
pub use filter::{BatchRecords, Filter, Query, Records, Selection};
pub use groups::{GroupId, Groups};
pub use judge::{Dates, Judge, Scratch, Verdict};
pub use literal::Literals;
pub use ordering::{Ordering, put_text};
pub use sorter::{Sorter, put_cell, take_cell};
pub use term::{Context, OpenedSet, Set, Term, Wanted};
