//! The one thread that serves every queue.

use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::Driver;

/// A doorbell is plain memory here, so it has to be polled. The engine spins this long after work.
const SPIN: Duration = Duration::from_micros(30);
/// After that it sleeps for an eighth of the time that it has been idle, up to this.
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

impl Driver {
    /// Starts the engine on first use. The caller holds the machine, so only one is started.
    pub(super) fn start_engine(&'static self) -> Result<(), Errno> {
        if self.engine.get().is_none() {
            let builder = thread::Builder::new().name("kfd-emulator".into());
            let engine = builder.spawn(|| self.run_engine()).map_err(|_| Errno::NOMEM)?;
            self.engine.get_or_init(|| engine.thread().clone());
        }
        self.wake_engine();
        Ok(())
    }

    /// Cuts the engine's sleep short, because there is probably work.
    pub(super) fn wake_engine(&self) {
        if let Some(engine) = self.engine.get() {
            engine.unpark();
        }
    }

    fn run_engine(&self) -> ! {
        let _guard = AbortOnPanic;
        let mut last_work = Instant::now();
        loop {
            let mut machine = self.machine();
            let worked = machine.gpus.iter_mut().fold(false, |worked, gpu| gpu.poll() | worked);
            let has_queues = machine.gpus.iter().any(|gpu| gpu.has_queues());
            drop(machine);

            let idle = last_work.elapsed();
            match self.config.poll_interval {
                _ if worked => last_work = Instant::now(),
                _ if !has_queues => thread::park(),
                Some(interval) => thread::sleep(interval),
                None if idle < SPIN => std::hint::spin_loop(),
                None => thread::park_timeout(LONGEST_SLEEP.min(idle / 8)),
            }
        }
    }
}

/// Without its engine the program would hang, which hides the cause.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        std::process::abort();
    }
}
