//! Reads users' files into records, and writes records back.
