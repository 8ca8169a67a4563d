//! The file of packets seen.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use aql_core::Packet;

/// Appends each packet as a line of hex digits. A line is one write, so several processes can
/// share the file, and a crash loses nothing.
pub(crate) struct Recorder(File);

impl Recorder {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        file.map(Self)
            .map_err(|error| io::Error::other(format!("KFD_EMULATOR_RECORD is {path:?}: {error}")))
    }

    pub(crate) fn record(&self, packet: &Packet) {
        if let Err(error) = (&self.0).write_all(format!("{packet:x}\n").as_bytes()) {
            report_once!("the record of packets is incomplete: {error}");
        }
    }
}
