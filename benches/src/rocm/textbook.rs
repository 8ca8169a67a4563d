//! The C peer. It is compiled when it is needed, so that the workspace builds without a C compiler.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use aql_core::Packet;
use hsa_backend::QueueHandle;
use libloading::Library;

use crate::Error;

type SubmitEach = unsafe extern "C" fn(queue: usize, packet: *const Packet, count: u64);

/// Which of the functions in `textbook.c` submits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Peer {
    Textbook,
    Mutex,
}

impl Peer {
    fn symbol(self) -> &'static str {
        match self {
            Self::Textbook => "submit_each",
            Self::Mutex => "submit_each_under_mutex",
        }
    }
}

pub(super) struct Textbook {
    submit_each: SubmitEach,
    _library: Library,
}

impl Textbook {
    /// Links it against `runtime`, which must be loaded already.
    pub(super) fn compile(runtime: &Path, peer: Peer) -> Result<Self, Error> {
        let folder = tempfile::tempdir()?;
        let source = folder.path().join("textbook.c");
        let object = folder.path().join("textbook.so");
        fs::write(&source, include_str!("textbook.c"))?;
        let compiler = env::var_os("CC").unwrap_or("cc".into());
        let output = Command::new(&compiler)
            .args(["-O2", "-fPIC", "-fno-plt", "-pthread", "-shared", "-o"])
            .args([&object, &source, runtime])
            .output()
            .map_err(|error| format!("cannot run {}: {error}", compiler.display()))?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).trim().into());
        }
        // SAFETY: the library is the source above, which has no initialiser and this signature.
        unsafe {
            let library = Library::new(&object)?;
            Ok(Self { submit_each: *library.get(peer.symbol())?, _library: library })
        }
    }

    /// Submits `packet` `count` times.
    ///
    /// # Safety
    ///
    /// The queue must be the runtime's, with no other producer from now on. The packet must be fit
    /// to run on it.
    pub(super) unsafe fn submit_each(&self, queue: &QueueHandle, packet: &Packet, count: usize) {
        // SAFETY: the caller's promise is passed on.
        unsafe { (self.submit_each)(queue.address().get() as usize, packet, count as u64) }
    }
}
