//! Seeded workloads and in-process benchmarks.

fn main() {}
