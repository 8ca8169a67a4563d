//! Times the AQL crates against what people write instead. `docs/performance.md` has the method.

mod case;
mod fixtures;
mod floor;
mod measure;
mod rocm;
mod stream;

pub use case::{Case, Outcome};
pub use fixtures::{Launcher, RamRing, TIMEOUT, dispatch};
pub use measure::{Cache, Method, Timing};

/// Why a case has no figure.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
