//! Reads any spelling of a phone number into one key.
