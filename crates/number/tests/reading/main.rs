//! Number reading, by worked cases and against libphonenumber.

mod oracle;
mod spellings;
