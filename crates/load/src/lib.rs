//! Turns deliveries into table versions.
