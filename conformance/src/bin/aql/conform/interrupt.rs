//! Ctrl-C and the other signals to terminate.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGTERM, TERM_SIGNALS};
use signal_hook::{flag, low_level};

/// How long a call that may block for ever can hold up an interrupt.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A request to stop. It takes effect once the running rule has cleaned up and the report is complete.
#[derive(Clone)]
pub(super) struct Interrupt {
    flag: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
    /// Counts each start and end of a watched call, so it is odd during one.
    watched: Arc<AtomicUsize>,
}

impl Interrupt {
    pub(super) fn catch() -> io::Result<Self> {
        let signal = Arc::new(AtomicUsize::new(SIGTERM as usize));
        let interrupt = Self { flag: Arc::default(), signal, watched: Arc::default() };
        interrupt.spawn("watchdog", Self::watch)?;
        for &signal in TERM_SIGNALS {
            flag::register_usize(signal, Arc::clone(&interrupt.signal), signal as usize)?;
            flag::register(signal, interrupt.flag())?;
        }
        Ok(interrupt)
    }

    pub(super) fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.flag)
    }

    /// Takes the end of standard input for `SIGTERM`.
    pub(super) fn raise_at_end_of_input(&self) -> io::Result<()> {
        self.spawn("stdin", |interrupt| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            interrupt.flag.store(true, Relaxed);
        })
    }

    pub(super) fn is_raised(&self) -> bool {
        self.flag.load(Relaxed)
    }

    /// Dies of the signal, if one came, so that a calling script stops too.
    pub(super) fn reraise(&self) {
        if self.is_raised() {
            let _ = low_level::emulate_default_handler(self.signal.load(Relaxed) as i32);
        }
    }

    /// Makes a call that may block for ever, such as a write to a pipe, and dies of an interrupt
    /// that it holds up. No rule may be running, since it could not clean up.
    pub(super) fn with_watchdog<T>(&self, call: impl FnOnce() -> T) -> T {
        self.watched.fetch_add(1, Relaxed);
        let result = call();
        self.watched.fetch_add(1, Relaxed);
        result
    }

    /// Returns once the thread runs, since none can start while a call is stuck in `dlopen`.
    fn spawn(&self, name: &str, body: fn(&Self)) -> io::Result<()> {
        let started = Arc::new(Barrier::new(2));
        thread::Builder::new().name(name.into()).spawn({
            let interrupt = self.clone();
            let started = Arc::clone(&started);
            move || {
                started.wait();
                body(&interrupt);
            }
        })?;
        started.wait();
        Ok(())
    }

    fn watch(&self) {
        while !self.is_raised() {
            thread::sleep(POLL_INTERVAL);
        }
        loop {
            let before = self.watched.load(Relaxed);
            thread::sleep(GRACE_PERIOD);
            if before % 2 == 1 && before == self.watched.load(Relaxed) {
                self.reraise();
            }
        }
    }
}
