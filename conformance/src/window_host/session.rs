//! One host's use of a window: its commands, its memory, and a watch on the agent.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use aql_core::{DeviceAddress, PacketId, Status};
use aql_window::{Command, Header, Operation, Queue, Shared, Window, Word};
use hsa_backend::driver::{ErrorSink, poll};
use hsa_backend::{Error, QueueError};
use parking_lot::Mutex;

use super::WindowError;
use super::heap::Heap;
use super::mapping::Mapping;

/// How often the queues' error words and the heartbeat are looked at.
const WATCH_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub(super) struct Session {
    mapping: Arc<Mapping>,
    /// The queues that the agent may be serving. It is held from a command until its answer.
    mailbox: Mutex<BTreeSet<DeviceAddress>>,
    heap: Mutex<Heap>,
    /// The queues that the agent serves and that have not failed, by address.
    watched: Mutex<BTreeMap<DeviceAddress, ErrorSink>>,
    /// Why the agent is taken for dead, if it is. That is final.
    lost: OnceLock<String>,
}

impl Session {
    /// Takes the window over from whichever host had it before.
    pub(super) fn begin(mapping: Arc<Mapping>) -> Result<Arc<Self>, Error> {
        mapping.lock()?;
        let base = mapping.window().base().get();
        let heap =
            Heap::new(base + size_of::<Header>() as u64..base + mapping.window().size() as u64);
        let session = Arc::new(Self {
            mapping,
            mailbox: Mutex::default(),
            heap: Mutex::new(heap),
            watched: Mutex::default(),
            lost: OnceLock::new(),
        });
        // The previous host may have been killed with a command outstanding.
        session.answer()?;
        session.reset()?;

        let watched = Arc::downgrade(&session);
        let watcher = thread::Builder::new().name("window-watch".into());
        watcher.spawn(move || watch(&watched)).map_err(|cause| Error::Driver(cause.into()))?;
        Ok(session)
    }

    pub(super) fn window(&self) -> Window<'_> {
        self.mapping.window()
    }

    /// Has the agent serve the queue at `address`, and passes its failure on to `errors`.
    pub(super) fn create_queue(
        &self,
        address: DeviceAddress,
        errors: ErrorSink,
    ) -> Result<(), Error> {
        let mut served = self.mailbox.lock();
        let status = self.command(Operation::CREATE_QUEUE, address)?;
        if status != Status::SUCCESS {
            return Err(Error::Runtime { operation: "creating a queue".into(), status });
        }
        served.insert(address);
        self.watched.lock().insert(address, errors);
        Ok(())
    }

    /// Does nothing if the agent has let go of the queue already.
    pub(super) fn destroy_queue(&self, address: DeviceAddress) -> Result<(), WindowError> {
        let _errors = self.watched.lock().remove(&address);
        let mut served = self.mailbox.lock();
        if served.contains(&address) {
            self.required_command(Operation::DESTROY_QUEUE, address)?;
            served.remove(&address);
        }
        Ok(())
    }

    /// Has the agent destroy every queue.
    pub(super) fn reset(&self) -> Result<(), WindowError> {
        let mut served = self.mailbox.lock();
        self.required_command(Operation::RESET, DeviceAddress::NULL)?;
        served.clear();
        Ok(())
    }

    /// Posts an operation that names no queue, with `asked` at a value of the caller's choice.
    pub(super) fn ask(&self, operation: Operation, asked: u32) -> Result<Status, WindowError> {
        let _mailbox = self.mailbox.lock();
        self.check()?;
        let header = self.window().header();
        let asked = asked ^ u32::from(asked == header.asked.load());
        header.command.set(&Command::new(operation, DeviceAddress::NULL));
        header.asked.store(asked);
        self.answer()
    }

    /// A command that the agent may not refuse.
    fn required_command(
        &self,
        operation: Operation,
        queue: DeviceAddress,
    ) -> Result<(), WindowError> {
        match self.command(operation, queue)? {
            Status::SUCCESS => Ok(()),
            status => Err(self.lose(format!("it refused to destroy a queue, with {status}"))),
        }
    }

    /// The caller holds the mailbox.
    fn command(&self, operation: Operation, queue: DeviceAddress) -> Result<Status, WindowError> {
        self.check()?;
        self.window().header().ask(Command::new(operation, queue));
        self.answer()
    }

    fn answer(&self) -> Result<Status, WindowError> {
        let timeout = self.mapping.timeout();
        let attempt = || self.check().map(|()| self.window().header().answer()).transpose();
        poll(timeout, attempt).unwrap_or_else(|| {
            Err(self.lose(format!("it did not answer a command within {timeout:?}")))
        })
    }

    fn check(&self) -> Result<(), WindowError> {
        self.lost.get().map_or(Ok(()), |reason| Err(WindowError::Lost(reason.clone())))
    }

    fn lose(&self, reason: String) -> WindowError {
        WindowError::Lost(self.lost.get_or_init(|| reason).clone())
    }

    fn report_failures(&self) {
        let mut failures = Vec::new();
        self.watched.lock().retain(|&address, errors| {
            let failure = self.failure_of(address);
            let is_healthy = failure.is_none();
            failures.extend(failure.map(|failure| (errors.clone(), failure)));
            is_healthy
        });
        // A sink must be called with no lock held.
        for (errors, failure) in failures {
            errors.report(failure);
        }
    }

    fn failure_of(&self, queue: DeviceAddress) -> Option<QueueError> {
        if let Some((status, fault)) = self.window().get::<Queue>(queue)?.reported() {
            let mut error = QueueError::new(status);
            error.packet = Some((PacketId::new(fault.id.get()), fault.packet));
            return Some(error);
        }
        let mut error = QueueError::new(Status::FATAL);
        error.detail = Some(self.check().err()?.to_string());
        Some(error)
    }
}

/// Runs for as long as the session lives.
fn watch(session: &Weak<Session>) {
    let mut last_beat = None;
    let mut changed = Instant::now();
    while let Some(session) = session.upgrade() {
        let silence = changed.elapsed();
        let timeout = session.mapping.timeout();
        let header = session.window().header();
        let beat = Some(header.heartbeat.load());
        if beat != last_beat {
            last_beat = beat;
            changed = Instant::now();
        } else if silence > timeout {
            session.lose(format!("it has shown no heartbeat for {timeout:?}"));
        }
        if header.description.get() != *session.mapping.description() {
            session.lose("its description has changed".into());
        }
        session.report_failures();
        drop(session);
        thread::sleep(WATCH_INTERVAL);
    }
}

/// A part of the window that one object owns.
#[derive(Debug)]
pub(crate) struct Block {
    session: Arc<Session>,
    range: Range<u64>,
}

impl Block {
    /// At least `size` zeroed bytes, on a multiple of `alignment`.
    pub(super) fn new(session: &Arc<Session>, size: u64, alignment: u64) -> Result<Self, Error> {
        let block = Self::uninit(session, size, alignment)?;
        for words in block.view().chunks(1024) {
            Word::write_all(words, &[0; 4096]);
        }
        Ok(block)
    }

    /// The same, with whatever the window holds there.
    pub(super) fn uninit(session: &Arc<Session>, size: u64, alignment: u64) -> Result<Self, Error> {
        session.check()?;
        let range = session.heap.lock().take(size, alignment).ok_or_else(|| Error::Runtime {
            operation: format!("allocating {size} bytes of the window").into(),
            status: Status::OUT_OF_RESOURCES,
        })?;
        Ok(Self { session: Arc::clone(session), range })
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    pub(super) fn address(&self) -> DeviceAddress {
        DeviceAddress::new(self.range.start)
    }

    /// The block as values of `T`, which must need no more alignment than it was given.
    pub(super) fn view<T: Shared>(&self) -> &[T] {
        let count = (self.range.end - self.range.start) as usize / size_of::<T>();
        self.session.window().slice(self.address(), count).expect("the heap lies within the window")
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // A lost agent may still write here, which is harmless: nothing is allocated after the loss.
        self.session.heap.lock().give_back(self.range.clone());
    }
}
