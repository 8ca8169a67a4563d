//! The inspector, on a process whose memory holds anything and changes, and on any list of mappings.
#![no_main]

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::time::Duration;

use aql_diagnose::inspect::{self, Memory, QueueState};

const SMAPS: &str = "\
10000-12000 rw-p 0 00:00 0\nVmFlags: rd wr
12000-14000 rw-s 0 00:05 7 /dev/dri/renderD128\nVmFlags: rd wr io pf
14000-16000 rw-s 0 00:05 8 /dev/kfd\nVmFlags: rd wr io pf";
/// All of those but the registers.
const READABLE: Range<u64> = 0x10000..0x14000;

struct Process<'a> {
    /// The start of the readable memory. The rest is zero.
    bytes: &'a [u8],
    /// After this many reads, `changed_byte` appears at `changed_offset`.
    reads_until_change: Cell<u8>,
    changed_offset: usize,
    changed_byte: u8,
    /// Whether a read was of a register, or of nothing.
    has_strayed: Cell<bool>,
}

impl Memory for Process<'_> {
    fn read(&self, address: u64, out: &mut [u8]) -> io::Result<()> {
        if address < READABLE.start || address + out.len() as u64 > READABLE.end {
            self.has_strayed.set(true);
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let offset = (address - READABLE.start) as usize;
        let stored = self.bytes.get(offset..).unwrap_or_default();
        let len = stored.len().min(out.len());
        out[..len].copy_from_slice(&stored[..len]);
        out[len..].fill(0);

        self.reads_until_change.update(|reads| reads.saturating_sub(1));
        if self.reads_until_change.get() == 0
            && let Some(byte) = out.get_mut(self.changed_offset.wrapping_sub(offset))
        {
            *byte = self.changed_byte;
        }
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [reads, low, high, changed_byte, ref bytes @ ..] = *input else { return };
    let process = Process {
        bytes,
        reads_until_change: Cell::new(reads),
        changed_offset: u16::from_le_bytes([low, high]).into(),
        changed_byte,
        has_strayed: Cell::new(false),
    };

    let report = inspect::memory(&process, SMAPS.as_bytes(), Duration::ZERO).unwrap();
    assert!(!process.has_strayed.get());
    for queue in &report.queues {
        assert!(queue.packets.len() as u32 + queue.unread_packets <= queue.size.get());
    }
    // A finding needs a stuck queue, and a stuck queue needs a finding unless it waits for another.
    let has = |state| report.queues.iter().any(|queue| queue.state == state);
    if !has(QueueState::Stuck) {
        assert!(report.findings.is_empty());
    } else if !has(QueueState::Moving) && !has(QueueState::Idle) {
        assert!(!report.findings.is_empty());
    }

    inspect::memory(&process, bytes, Duration::ZERO).unwrap();
});
