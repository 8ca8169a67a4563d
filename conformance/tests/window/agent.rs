//! An agent on a host thread that answers commands as it is told to, and runs no packet.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use aql_core::{DeviceAddress, Status};
use aql_window::{Command, Description, Window};
use memmap2::MmapRaw;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

pub(crate) const SIZE: usize = 1 << 20;
pub(crate) const BASE: u64 = 0x4000_0000;

pub(crate) struct FakeAgent {
    pub file: NamedTempFile,
    pub state: Arc<State>,
    thread: Option<JoinHandle<()>>,
}

pub(crate) struct State {
    map: MmapRaw,
    is_alive: AtomicBool,
    /// The answer to every command, or `None` to leave them unanswered.
    pub answer: Mutex<Option<Status>>,
    pub commands: Mutex<Vec<Command>>,
}

impl State {
    pub(crate) fn window(&self) -> Window<'_> {
        // SAFETY: the mapping is page-aligned, has that size and lives as long as `self`.
        unsafe { Window::new(self.map.as_mut_ptr(), SIZE, DeviceAddress::new(BASE)) }
    }

    fn run(&self) {
        let header = self.window().header();
        while self.is_alive.load(Relaxed) {
            header.heartbeat.store(header.heartbeat.load().wrapping_add(1));
            if let Some(status) = *self.answer.lock() {
                header.serve(|command| {
                    self.commands.lock().push(command);
                    if status == Status::SUCCESS { Ok(()) } else { Err(status) }
                });
            }
            thread::sleep(Duration::from_micros(200));
        }
    }
}

impl FakeAgent {
    pub(crate) fn new() -> Self {
        Self::described(|_| ())
    }

    pub(crate) fn described(change: impl FnOnce(&mut Description)) -> Self {
        let file = NamedTempFile::new().unwrap();
        file.as_file().set_len(SIZE as u64).unwrap();
        let state = Arc::new(State {
            map: MmapRaw::map_raw(file.as_file()).unwrap(),
            is_alive: AtomicBool::new(true),
            answer: Mutex::new(Some(Status::SUCCESS)),
            commands: Mutex::default(),
        });
        let mut description = Description {
            max_queues: 4.into(),
            min_queue_size: 4.into(),
            max_queue_size: 64.into(),
            ..Description::new(&state.window(), "fake")
        };
        change(&mut description);
        state.window().header().announce(&description);
        let thread = thread::spawn({
            let state = Arc::clone(&state);
            move || state.run()
        });
        Self { file, state, thread: Some(thread) }
    }

    pub(crate) fn stop(&mut self) {
        self.state.is_alive.store(false, Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.join().unwrap();
        }
    }
}

impl Drop for FakeAgent {
    fn drop(&mut self) {
        self.stop();
    }
}
