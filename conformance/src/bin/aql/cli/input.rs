//! A log or a dump, from a file or from standard input.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;

use super::{Error, report};

pub(crate) struct Input {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) file: File,
}

impl Input {
    /// Opens standard input if there is no path, or if it is `-`.
    pub(crate) fn open(path: Option<&Path>) -> Result<Self, Error> {
        let (name, file) = match path.filter(|&path| path != "-") {
            Some(path) => (path.to_string_lossy().into_owned(), File::open(path)),
            None => ("standard input".into(), standard_input()),
        };
        Ok(Self { file: file.map_err(|cause| Error::unreadable(&name, cause))?, name })
    }
}

fn standard_input() -> io::Result<File> {
    if io::stdin().is_terminal() {
        report("note", "paste the log or dump, then press Ctrl-D on an empty line");
    }
    stdin_as_file()
}

/// Standard input, for a caller that asks whether it is a file or a pipe.
pub(crate) fn stdin_as_file() -> io::Result<File> {
    let stdin = io::stdin();
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&stdin);
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&stdin);
    handle.try_clone_to_owned().map(File::from)
}
