//! A phone-number data engine for people who run telephone networks.

fn main() {}
