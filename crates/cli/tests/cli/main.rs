//! Tests of the real binary, a file for each topic.

mod everywhere;
mod support;
