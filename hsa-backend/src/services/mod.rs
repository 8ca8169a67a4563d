//! What kernels expect of a runtime: `printf`, `assert`, `malloc` and calls of the host.
//!
//! A queue starts a service at its first launch of a kernel that declares it (`queue`).
//!
//! - A hostcall passes through shared memory (`hostcall`) to a thread that serves it (`server`):
//!   a piece of a `printf` (`messages`), a request for memory (`heap`), or a host function.
//! - Buffered `printf` leaves records (`records`) that a thread prints after the batch (`printer`).
//!
//! Both kinds of `printf` end in `format`. Nothing that a kernel wrote is trusted.

mod error;
mod format;
mod heap;
mod hostcall;
mod messages;
mod printer;
mod queue;
mod records;
mod server;
mod thread;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use self::error::ServiceError;
pub(crate) use self::heap::Heap;
pub(crate) use self::printer::{PrintJob, PrintfBuffer};
pub(crate) use self::queue::QueueServices;
pub(crate) use self::thread::ServiceThread;
use crate::error::panic_message;

type HostFunction = dyn Fn([u64; 7]) -> [u64; 2] + Send + Sync;

/// How an agent serves its kernels. Give it to [`Agent::set_services`](crate::Agent::set_services).
///
/// ```
/// use hsa_backend::{Output, Services, mock::Mock};
///
/// let agent = Mock::new().agent();
/// agent.set_services(Services::new().heap_limit(64 << 20).output(|output| match output {
///     Output::Stdout(text) => print!("[gpu] {}", String::from_utf8_lossy(text)),
///     other => other.print(),
/// }));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Services {
    output: Arc<dyn Fn(Output<'_>) + Send + Sync>,
    printf_capacity: u32,
    heap_limit: u64,
    functions: BTreeMap<u64, Arc<HostFunction>>,
}

/// Text from a kernel, or a warning about one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output<'a> {
    /// The text of one `printf`.
    Stdout(&'a [u8]),
    /// The same for standard error, where a failed `assert` writes.
    Stderr(&'a [u8]),
    /// What went wrong where no call can fail: `printf` records that did not fit, or a destructor.
    Warning(&'a str),
}

impl Output<'_> {
    /// Writes it to standard output or standard error. As in C, a failure to write is ignored.
    pub fn print(self) {
        let _ = match self {
            Self::Stdout(text) => io::stdout().write_all(text).and_then(|()| io::stdout().flush()),
            Self::Stderr(text) => io::stderr().write_all(text),
            Self::Warning(text) => writeln!(io::stderr(), "warning: {text}"),
        };
    }
}

impl Services {
    /// The services that an agent starts with.
    pub fn new() -> Self {
        Self {
            output: Arc::new(|output| output.print()),
            printf_capacity: 1 << 20,
            heap_limit: 1 << 30,
            functions: BTreeMap::new(),
        }
    }

    /// Gives output to `sink` instead of [printing](Output::print) it. The sink runs on a thread of
    /// the queue's, and the queue waits for it. If it panics, the queue fails.
    pub fn output(self, sink: impl Fn(Output<'_>) + Send + Sync + 'static) -> Self {
        Self { output: Arc::new(sink), ..self }
    }

    /// The bytes of buffered `printf` records that one submission can leave for each code object.
    /// The default is 1 MiB, and the least is 8 KiB.
    pub fn printf_capacity(self, bytes: u32) -> Self {
        Self { printf_capacity: bytes.clamp(8 << 10, 1 << 31).next_multiple_of(4), ..self }
    }

    /// The device memory that kernels may take for `malloc`, beyond which it gives null. They take
    /// it 2 MiB at a time for each size of small block. The default is 1 GiB.
    pub fn heap_limit(self, bytes: u64) -> Self {
        Self { heap_limit: bytes, ..self }
    }

    /// Lets kernels call `function` as `__ockl_call_host_function(name, ...)`, with seven arguments
    /// and two results. A call of any other name fails the queue: it is never taken for an address.
    pub fn host_function(
        mut self,
        name: u64,
        function: impl Fn([u64; 7]) -> [u64; 2] + Send + Sync + 'static,
    ) -> Self {
        self.functions.insert(name, Arc::new(function));
        self
    }

    pub(crate) fn warn(&self, text: &str) {
        // This fails only if the sink panics, which the panic hook has reported.
        let _ = self.emit(Output::Warning(text));
    }

    fn emit(&self, output: Output<'_>) -> Result<(), ServiceError> {
        catch_panic("the sink for output", || (self.output)(output))
    }

    fn call(&self, name: u64, args: [u64; 7]) -> Result<[u64; 2], ServiceError> {
        let function = self.functions.get(&name).ok_or(ServiceError::NoSuchFunction(name))?;
        catch_panic("a host function", || function(args))
    }
}

fn catch_panic<T>(what: &'static str, call: impl FnOnce() -> T) -> Result<T, ServiceError> {
    panic::catch_unwind(AssertUnwindSafe(call))
        .map_err(|panic| ServiceError::Panic { what, message: panic_message(&*panic).into() })
}

impl Default for Services {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Services")
            .field("printf_capacity", &self.printf_capacity)
            .field("heap_limit", &self.heap_limit)
            .field("functions", &self.functions.keys())
            .finish_non_exhaustive()
    }
}
