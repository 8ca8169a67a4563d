//! The host's side of a window, while the agent writes anything anywhere between its operations.
//!
//! Any operation may fail. None may panic or hang, and no two live buffers may overlap.
#![no_main]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;
use std::time::Duration;

use aql_core::{BarrierAnd, DeviceAddress, Geometry, PacketId};
use aql_window::{Description, Window, Word};
use hsa_backend::{Agent, Buffer, Launch, MemoryKind, Queue, Signal, Standard, Until};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use memmap2::MmapRaw;

const SIZE: usize = 64 << 10;
const BASE: DeviceAddress = DeviceAddress::new(0x4000_0000);
const TIMEOUT: Duration = Duration::from_millis(20);
const NO_WAIT: Duration = Duration::ZERO;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(SIZE as u64).unwrap();
    let map = MmapRaw::map_raw(file.as_file()).unwrap();
    // SAFETY: the mapping is page-aligned, has that size and outlives the view, which is all words.
    let window = unsafe { Window::new(map.as_mut_ptr(), SIZE, BASE) };
    window.header().announce(&Description {
        capabilities: u32::MAX.into(),
        max_queues: 4.into(),
        min_queue_size: 2.into(),
        max_queue_size: 64.into(),
        max_workgroup_size: 64.into(),
        ..Description::new(&window, "fuzz")
    });

    let (is_over, status) = (AtomicBool::new(false), AtomicU32::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            let header = window.header();
            while !is_over.load(Relaxed) {
                header.heartbeat.store(header.heartbeat.load().wrapping_add(1));
                header.serve(|_| Err(aql_core::Status::new(status.load(Relaxed))));
                thread::yield_now();
            }
        });
        let words = window.slice(BASE, SIZE / 4).unwrap();
        // The only error is that the input has run out.
        let _ = host(file.path(), words, &status, &mut Unstructured::new(bytes));
        is_over.store(true, Relaxed);
    });
});

/// Overwrites a few words, mostly among the header and the first objects.
fn scribble(words: &[Word], input: &mut Unstructured<'_>) -> Result<()> {
    for _ in 0..input.int_in_range(0..=3)? {
        let reach = *input.choose(&[64, 512, words.len()])?;
        words[input.choose_index(reach)?].store(input.arbitrary()?);
    }
    Ok(())
}

fn host(
    path: &std::path::Path,
    words: &[Word],
    status: &AtomicU32,
    input: &mut Unstructured<'_>,
) -> Result<()> {
    scribble(words, input)?;
    let Ok(agent) = aql_conformance::window::open_with_timeout(path, TIMEOUT) else {
        return Ok(());
    };
    let mut objects = Objects::default();
    for _ in 0..input.len().min(64) {
        match input.int_in_range(0..=15)? {
            0 => status.store(input.arbitrary()?, Relaxed),
            1..=4 => scribble(words, input)?,
            _ => drop(objects.operate(&agent, input)?),
        }
    }
    Ok(())
}

#[derive(Default)]
struct Objects {
    ordered: Option<Queue>,
    standard: Option<Queue<Standard>>,
    signal: Option<Signal>,
    buffers: Vec<Buffer>,
}

impl Objects {
    fn operate(&mut self, agent: &Agent, input: &mut Unstructured<'_>) -> Result<Option<()>> {
        let (operation, amount): (u8, u16) = input.arbitrary()?;
        let builder = || {
            agent.queue().size(1 << (amount % 8)).first_id(PacketId::new(u64::from(amount) << 48))
        };
        let markers = &[BarrierAnd::new().build(); 3][..usize::from(amount % 4)];
        let mut run = || {
            match operation % 10 {
                0 => self.ordered = builder().build().ok(),
                1 => self.standard = builder().protocol().build().ok(),
                2 => self.signal = agent.signal(amount.into()).ok(),
                3 => self.allocate(agent, amount)?,
                4 => drop(self.buffers.pop()),
                // SAFETY: the packets hold no address.
                5 => drop(unsafe { self.ordered.as_ref()?.submit_packets(markers, NO_WAIT) }),
                // SAFETY: the packets hold no address.
                6 => drop(unsafe { self.standard.as_ref()?.submit_packets(markers, NO_WAIT) }),
                7 => self.submit_batch(agent)?,
                8 => drop(format!(
                    "{:?}",
                    self.ordered.as_ref()?.wait(self.signal.as_ref()?, Until::ZERO, NO_WAIT)
                )),
                _ => drop((agent.live_queues(), self.ordered.as_ref()?.inactivate())),
            }
            Some(())
        };
        Ok(run())
    }

    fn allocate(&mut self, agent: &Agent, len: u16) -> Option<()> {
        let buffer = agent.allocate(MemoryKind::FineGrained, len.into()).ok()?;
        let range =
            |buffer: &Buffer| buffer.address().get()..buffer.address().get() + buffer.len() as u64;
        let new = range(&buffer);
        assert!(
            self.buffers.iter().map(range).all(|old| old.end <= new.start || new.end <= old.start)
        );
        buffer.write(0, vec![0xa5u8; len.into()].as_slice()).unwrap();
        self.buffers.push(buffer);
        Some(())
    }

    fn submit_batch(&self, agent: &Agent) -> Option<()> {
        // SAFETY: the code object is the suite's own.
        let kernel =
            unsafe { agent.load(aql_kernels::code_object("gfx906")?) }.ok()?.kernel("nop").ok()?;
        let mut batch = agent.batch();
        batch.marker().signal(self.signal.as_ref()?);
        // SAFETY: this agent runs nothing.
        unsafe { batch.launch(&Launch::new(&kernel, Geometry::SINGLE, &[])) }.ok()?;
        self.ordered.as_ref()?.submit(&batch, NO_WAIT).ok()?.wait(NO_WAIT).ok()
    }
}
