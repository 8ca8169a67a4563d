//! What the bytes of an AQL queue mean.
#![no_std]
#![forbid(unsafe_code)]
