//! A stand-in for AMD's compute kernel driver (KFD), so that the unmodified ROCm runtime runs on a
//! machine with no GPU.
//!
//! ```sh
//! cargo build --release -p kfd-emulator
//! LD_PRELOAD=$PWD/target/release/libkfd_emulator.so KFD_EMULATOR_GFX=gfx90a rocminfo
//! ```
//!
//! The library has no Rust interface. It replaces a few functions of libc and libdrm, answers the
//! driver's ioctls, and serves each queue with the packet processor of `aql-queue`. Kernels
//! for gfx906, gfx90a and gfx942 run in the interpreter of `aql-shader`.
//! `docs/emulator.md` lists the settings and the mistakes that it catches.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]
#![deny(unsafe_code)]

/// Writes a line to standard error. Unlike `eprintln!` it cannot panic in the host program.
macro_rules! report {
    ($($message:tt)*) => {{
        let line = format!("kfd-emulator: {}\n", format_args!($($message)*));
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }};
}

/// Reports only the first time that this line is reached.
macro_rules! report_once {
    ($($message:tt)*) => {{
        static REPORTED: std::sync::Once = std::sync::Once::new();
        REPORTED.call_once(|| report!($($message)*));
    }};
}

// No module uses one of a later group.

// The machine's description, its memory and its events.
mod abi;
mod allocation;
mod buffer_object;
mod clock;
mod config;
mod events;
#[allow(unsafe_code)]
mod host;
mod model;
mod platform;
mod recorder;
mod topology;

// What runs packets.
mod gpu;

// What answers ioctls.
mod driver;

// What the program calls.
mod files;
#[allow(unsafe_code)]
mod interpose;
