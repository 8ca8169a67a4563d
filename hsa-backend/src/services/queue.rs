//! The services of one queue, each started when a kernel first declares it.

use std::ffi::CString;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::DeviceAddress;
use aql_core::kernarg::QueueArgs;
use parking_lot::Mutex;

use super::printer::{PrintJob, Printer, PrintfBuffer};
use super::server::{LatestStderr, Server};
use crate::driver::ErrorSink;
use crate::launch::{Environment, Needs};
use crate::{Agent, Error, QueueError};

/// Only `running` is held while a driver is called. The other locks may be taken under any.
#[derive(Default)]
pub(crate) struct QueueServices {
    running: Mutex<Running>,
    printer: Mutex<Option<Printer>>,
    is_abandoned: Arc<AtomicBool>,
    stderr: LatestStderr,
    /// Why a kernel was last left without a service.
    lacking: Mutex<Option<String>>,
}

#[derive(Default)]
struct Running {
    server: Option<Server>,
    printf: Vec<Arc<PrintfBuffer>>,
}

impl QueueServices {
    /// Starts what `needs` asks for. Kernels declare services that they never use, so one that cannot
    /// be had is left null, and is mentioned if the queue fails.
    pub(crate) fn environment(
        &self,
        agent: &Agent,
        queue: QueueArgs,
        needs: &Needs,
        errors: impl Fn() -> ErrorSink,
    ) -> Environment {
        let mut environment = Environment { queue, ..Environment::default() };
        if needs.hostcall {
            environment.hostcall =
                self.or_note("hostcall buffer", self.hostcall(agent, &errors)).unwrap_or_default();
        }
        if needs.heap {
            environment.heap = self.or_note("heap", agent.heap().state(agent)).unwrap_or_default();
        }
        for formats in &needs.printf {
            environment
                .printf
                .extend(self.or_note("printf buffer", self.printf(agent, formats, &errors)));
        }
        environment
    }

    fn or_note<T>(&self, service: &str, outcome: Result<T, Error>) -> Option<T> {
        let note = |why| *self.lacking.lock() = Some(format!("a kernel had no {service}: {why}"));
        outcome.map_err(note).ok()
    }

    fn hostcall(
        &self,
        agent: &Agent,
        errors: impl Fn() -> ErrorSink,
    ) -> Result<DeviceAddress, Error> {
        let server = &mut self.running.lock().server;
        Ok(match server {
            Some(server) => server.address(),
            None => {
                server.insert(Server::start(agent, errors(), Arc::clone(&self.stderr))?).address()
            }
        })
    }

    fn printf(
        &self,
        agent: &Agent,
        formats: &Arc<[CString]>,
        errors: impl Fn() -> ErrorSink,
    ) -> Result<Arc<PrintfBuffer>, Error> {
        let buffers = &mut self.running.lock().printf;
        if let Some(buffer) = buffers.iter().find(|buffer| buffer.is_for(formats)) {
            return Ok(Arc::clone(buffer));
        }
        if let none @ None = &mut *self.printer.lock() {
            *none = Some(Printer::start(errors(), Arc::clone(&self.is_abandoned))?);
        }
        buffers.retain(|buffer| !buffer.is_orphan());
        Ok(Arc::clone(buffers.push_mut(Arc::new(PrintfBuffer::new(agent, formats)?))))
    }

    /// Hands over the job of a submission, in the order of the ring.
    pub(crate) fn print_after(&self, job: Arc<PrintJob>) {
        if let Some(printer) = &*self.printer.lock() {
            printer.push(job);
        }
    }

    /// Adds what the services know to the queue's `error`.
    pub(crate) fn explain(&self, error: &mut QueueError) {
        let stderr =
            self.stderr.lock().take().map(|text| format!("a kernel's last message was {text}"));
        let notes = [error.detail.take(), stderr, self.lacking.lock().take()];
        error.detail = notes.into_iter().flatten().reduce(|all, next| format!("{all}; {next}"));
    }

    /// Says that the queue's unfinished work will never finish.
    pub(crate) fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    /// Gives up the threads and the memory. Dropping the result ends them, so it must be kept for as
    /// long as a kernel of the queue may be running.
    pub(crate) fn take(&self) -> impl Send + use<> {
        (self.printer.lock().take(), mem::take(&mut *self.running.lock()))
    }
}
