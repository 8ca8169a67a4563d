//! A thread that runs a user's code or waits for a GPU, and so cannot simply be joined.

use std::convert::Infallible;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use crate::Error;
use crate::queue::GRACE;

/// Dropping it waits a second at most for the thread to end. The thread must own all that it uses.
pub(crate) struct ServiceThread(Receiver<Infallible>);

impl ServiceThread {
    pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Self, Error> {
        let (running, ended) = mpsc::channel();
        let run = move || {
            let _running = running;
            work();
        };
        let thread = thread::Builder::new().name(name.into()).spawn(run);
        thread.map(|_| Self(ended)).map_err(Error::no_thread)
    }
}

impl Drop for ServiceThread {
    fn drop(&mut self) {
        let _ = self.0.recv_timeout(GRACE);
    }
}
