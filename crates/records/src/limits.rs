//! The sizes past which input is refused.

/// The longest record that is read.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// The most columns that a file may have.
pub const MAX_COLUMNS: usize = 4096;
/// The deepest nesting that is read in XML and JSON.
pub const MAX_DEPTH: usize = 128;

/// The most bytes in which a record may fail to end: the limit, and room for what ends one.
pub(crate) const GIVE_UP_BYTES: usize = MAX_RECORD_BYTES + 4096;
