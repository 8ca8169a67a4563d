//! A conformance suite for AQL queues and their packet processors.
//!
//! A [`Rule`] sees only [`hsa_backend`]'s public interface, so the same rules run on ROCm, on the
//! mock, on a [`window`] of shared memory and on any [`Driver`](hsa_backend::driver::Driver) of your
//! own. [`test_main`] runs them all under `cargo test`, and the `aql conform` command runs each in a
//! process of its own.
//!
//! ```
//! use aql_conformance::{Factory, Options, Rule};
//! use hsa_backend::mock::Mock;
//!
//! let factory = Factory::mock(Mock::builder().awkward(7));
//! let rule = Rule::find("BAR-05").expect("it is one of the suite");
//! let outcome = rule.run(&factory, &Options::default());
//! assert_eq!(outcome.status(), "pass", "{}", outcome.detail());
//! ```

mod factory;
mod fixture;
mod options;
mod outcome;
mod rule;
mod rules;
mod runner;
mod twins;
pub mod window;
mod window_host;

// Release 0.1.0 had the dump readers here, so what it could name of them must stay.
#[doc(hidden)]
pub use aql_diagnose::dump;
pub use factory::Factory;
pub use hsa_backend;
pub use options::Options;
pub use outcome::{Failure, Outcome};
pub use rule::{Class, Risk, Rule};
pub use runner::{Deviations, DeviationsError, test_main};
pub use twins::register_twins;
