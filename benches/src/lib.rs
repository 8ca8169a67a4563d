//! Times the AQL crates against what people write instead. `docs/performance.md` has the method.

mod case;
mod fixtures;
mod floor;
mod launch;
mod measure;
mod rocm;
mod setup;
mod stream;

pub use case::{Case, Outcome};
pub use fixtures::{Launcher, RamRing, TIMEOUT, dispatch};
pub use launch::count_instructions;
pub use measure::{Cache, Method, Timing};
pub use setup::prepare;

/// Why a case has no figure.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
