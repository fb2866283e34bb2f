//! Tests of the real binary, a file for each topic.

mod calls;
mod comments;
mod docs;
mod enrich;
mod everywhere;
mod formats;
mod get;
mod golden;
mod inspect;
mod keys;
mod layouts;
mod load;
mod rating;
mod reload;
mod replicas;
mod resume;
mod scan;
mod serve;
mod server;
mod support;
