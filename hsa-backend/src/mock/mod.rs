//! An agent that needs no GPU, and checks the code that drives it.
//!
//! Kernels are host functions, registered under their names, or machine code that an
//! [interpreter](MockBuilder::interpreter) runs. The mock reaches memory only through
//! its table of live allocations, so a bad address is a [`QueueError`](crate::QueueError), and it
//! models a GPU's caches, so a missing fence gives stale data. What a producer does wrong is noted
//! as a [`Mistake`], and a missing barrier, wait or fence as a [race](Mock::races). With [`Quirks`]
//! it is as awkward as HSA allows.
//!
//! ```
//! use std::time::Duration;
//! use hsa_backend::aql_core::Geometry;
//! use hsa_backend::aql_core::kernarg::{ArgKind, ArgSpec};
//! use hsa_backend::{Launch, MemoryKind, code_object::KernelInfo, mock::Mock};
//!
//! let mock = Mock::builder().awkward(7).build()?;
//! let mut info = KernelInfo::new("squares");
//! info.args = vec![ArgSpec::new(0, 8, ArgKind::GlobalBuffer)];
//! info.kernarg_size = 8;
//! let kernel = mock.kernel(info, |group| {
//!     let out = group.pointer(0)?;
//!     for item in group.work_items() {
//!         let [x, ..] = item.global_id();
//!         group.store(out, x.into(), x * x)?;
//!     }
//!     Ok(())
//! });
//!
//! let timeout = Duration::from_secs(10);
//! let queue = mock.agent().queue().build()?;
//! let out = mock.agent().allocate(MemoryKind::Device, 16)?;
//! let args = [(&out).into()];
//! let launch = Launch::new(&kernel, Geometry::from_work_items([4], [2])?, &args);
//! // SAFETY: the kernel writes one word for each work-item.
//! unsafe { queue.launch(&launch, timeout) }?.wait(timeout)?;
//!
//! assert_eq!(out.read::<[u32; 4]>(0)?, [0, 1, 4, 9]);
//! assert_eq!(mock.mistakes(), []);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// No module uses one of a later group.

// What everything else shares.
mod allocation;
mod cache;
mod config;
mod error;
mod machine;
mod mistake;
mod races;
mod space;
mod system;

// What producers and kernels see.
mod audit;
mod bus;
mod interpreter;
mod ring;
mod running;
mod shared_queue;
mod signal;
mod workgroup;

// The agent's side of a queue.
mod device;
mod job;
mod runner;
mod source;

// The mock as a whole.
mod driver;
mod engine;
mod handle;
mod memory;
mod queue;

pub use self::bus::Bus;
pub use self::config::Quirks;
pub use self::handle::{Mock, MockBuilder};
pub use self::interpreter::{Execution, Interpreter, KernelFault, Program, Progress};
pub use self::job::Job;
pub use self::mistake::{Mistake, Obligation};
pub use self::ring::MockRing;
pub use self::runner::Wiring;
pub use self::workgroup::{Interrupt, Workgroup};
