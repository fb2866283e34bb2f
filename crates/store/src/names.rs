//! The names of tables and sources.

use crate::{Error, Result};

const MAX_NAME_BYTES: usize = 64;

/// Tables and sources name files, so their names cannot reach outside a folder or be hidden.
pub fn check_name(name: &str) -> Result<()> {
    let allowed = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let fits = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.');
    if fits && name.chars().all(allowed) { Ok(()) } else { Err(Error::BadName(name.into())) }
}
