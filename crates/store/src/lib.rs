//! Opens a numdip store and looks numbers up.
//!
//! ```no_run
//! use numdip_store::{Lookup, Store};
//!
//! let store = Store::open("numdip-store");
//! let lookup = Lookup::new(vec![store.table("ported")?])?;
//! for record in lookup.get("(202) 555-0143")? {
//!     println!("{:?}", record.get("LRN"));
//! }
//! # Ok::<(), numdip_store::Error>(())
//! ```
//!
//! A [`Table`] is one version, mapped into memory: it never changes, it is cheap to clone, and
//! any number of threads can read it. [`Lookup::find_numbers`] answers a batch at a time.
//!
//! ```text
//! store/TABLE/manifest        the version: its sources in order of preference, and their files
//!             checked         when each source last delivered; changes without a new version
//!             v7-0.rows       a source's base, or several deltas merged
//!             v9-0.after      a delta: the keys that version 9 changed, deletions included
//!             v9-1.before     what those keys held before, for `changes` and `rollback`
//!             v9-2.others     those of the keys that another source holds too
//!             v0-HASH.rows    in a replica, any base or delta
//!             v9.history      what version 9 did, and which of these files it made
//!             NAME.rejects    the rows that a source's last delivery could not use
//! ```
//!
//! A key's answer is its newest entry in the first source that has it. An [`Update`] writes new
//! files and then replaces the manifest, which is the one step that readers can see.

mod arrival;
mod changes;
mod error;
mod folder;
mod history;
mod listing;
mod lookup;
mod manifest;
mod merge;
mod names;
mod rejects;
mod shards;
mod source;
mod span;
mod stamp;
mod store;
mod table;
mod temporary;
mod update;
mod walk;

pub use arrival::Arrival;
pub use changes::Change;
pub use error::{Error, Result};
#[doc(hidden)]
pub use folder::map_unnamed;
pub use history::{Counts, Version};
pub use listing::{Listed, Listing, Piece};
pub use lookup::{At, Cells, Column, Hit, Hits, Lookup, Record};
pub use manifest::{Delivered, Retention, SourceSettings};
pub use merge::Merge;
pub use names::check_name;
pub use numdip_field::{find_name, number_names};
pub use numdip_number::{Number, Options as NumberOptions, Reader};
pub use numdip_table::{Cell, Key, KeyBuf, Match, prefetch_value};
pub use rejects::{Reject, RejectWriter};
pub use shards::{ShardBy, Shards};
pub use source::Source;
pub use span::{Span, map_in_order};
pub use stamp::Stamp;
pub use store::Store;
pub use table::Table;
pub use temporary::TemporaryTable;
pub use update::layers_to_merge;
pub use update::{Changes, Recorder, Step, Update};
pub use walk::{Segment, Walk};
