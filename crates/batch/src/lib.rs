//! Batch jobs over call records.
