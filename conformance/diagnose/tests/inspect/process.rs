//! A process that exists only as bytes, laid out as ROCr would.

use std::cell::RefCell;
use std::fmt::Write;
use std::io;
use std::mem::offset_of;
use std::time::Duration;

use aql_core::{
    AmdQueue, AmdSignal, DeviceAddress, Geometry, HsaQueue, KernelDispatch, KernelObject, Packet,
    QueueFeatures, QueueSize, QueueType, SignalHandle,
};
use aql_diagnose::inspect::{self, Memory, Report};
use object::{Object, ObjectSegment, ObjectSymbol};
use zerocopy::{Immutable, IntoBytes};

pub(crate) const PAGE: u64 = 4096;
pub(crate) const SLOTS: u64 = 64;
pub(crate) const READ_INDEX: u64 = offset_of!(AmdQueue, read_dispatch_id) as u64;
pub(crate) const WRITE_INDEX: u64 = offset_of!(AmdQueue, write_dispatch_id) as u64;

/// The path and the flags of a mapping.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Kind(&'static str, &'static str);
pub(crate) const ANONYMOUS: Kind = Kind("", "rd wr mr mw me ac");
pub(crate) const GPU_BUFFER: Kind = Kind("/dev/dri/renderD128", "rd wr sh pf io dc de dd");
pub(crate) const VRAM: Kind = Kind("/dev/dri/renderD128", "sh pf io dc de dd");
pub(crate) const REGISTERS: Kind = Kind("/dev/kfd", "rd wr sh pf io dc de nr dd");

struct Mapping {
    start: u64,
    len: u64,
    kind: Kind,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) struct Queue {
    pub(crate) descriptor: u64,
    pub(crate) ring: u64,
}

pub(crate) struct Process {
    mappings: Vec<Mapping>,
    next_signal: u64,
    pub(crate) register: u64,
    /// The address of every read so far.
    pub(crate) reads: RefCell<Vec<u64>>,
    changing_word: Option<(u64, Box<ValueAfterReads>)>,
}

type ValueAfterReads = dyn Fn(&[u64]) -> u64;

impl Process {
    /// A process whose doorbells are plain memory.
    pub(crate) fn emulated() -> Self {
        Self::new(ANONYMOUS)
    }

    pub(crate) fn on_hardware() -> Self {
        Self::new(REGISTERS)
    }

    fn new(doorbells: Kind) -> Self {
        let mut process = Self {
            mappings: Vec::new(),
            next_signal: 0,
            register: 0,
            reads: RefCell::default(),
            changing_word: None,
        };
        process.next_signal = process.map(GPU_BUFFER, 64 * PAGE);
        process.register = process.map(doorbells, 2 * PAGE);
        process
    }

    /// Maps zeros. They take no room until they are written.
    pub(crate) fn map(&mut self, kind: Kind, len: u64) -> u64 {
        let start = self.mappings.last().map_or(1 << 40, |last| last.start + last.len + PAGE);
        self.mappings.push(Mapping { start, len, kind, bytes: Vec::new() });
        start
    }

    fn mapping_index(&self, address: u64) -> usize {
        self.mappings.partition_point(|mapping| mapping.start <= address) - 1
    }

    pub(crate) fn write(&mut self, address: u64, value: &(impl IntoBytes + Immutable + ?Sized)) {
        let index = self.mapping_index(address);
        let Mapping { start, bytes, .. } = &mut self.mappings[index];
        let offset = (address - *start) as usize;
        let end = offset + size_of_val(value);
        bytes.resize(bytes.len().max(end), 0);
        bytes[offset..end].copy_from_slice(value.as_bytes());
    }

    pub(crate) fn store(&mut self, address: u64, value: u64) {
        self.write(address, &value.to_le_bytes());
    }

    /// Makes the word at `address` depend on what has been read so far.
    pub(crate) fn change(&mut self, address: u64, value: impl Fn(&[u64]) -> u64 + 'static) {
        self.changing_word = Some((address, Box::new(value)));
    }

    /// Makes the word at `address` go up with every read.
    pub(crate) fn count_up(&mut self, address: u64) {
        self.change(address, |reads| reads.len() as u64);
    }

    fn add_signal(&mut self, signal: &AmdSignal) -> SignalHandle {
        let address = self.next_signal;
        self.next_signal += 128;
        self.write(address, signal);
        SignalHandle::new(address)
    }

    pub(crate) fn signal(&mut self, value: i64) -> SignalHandle {
        self.add_signal(&AmdSignal::new(value))
    }

    /// A queue that holds `packets`. The first has id 63, so the second is in slot 0.
    pub(crate) fn queue(&mut self, packets: &[Packet]) -> Queue {
        let descriptor = self.map(ANONYMOUS, PAGE);
        self.queue_at(descriptor, packets)
    }

    pub(crate) fn queue_at(&mut self, descriptor: u64, packets: &[Packet]) -> Queue {
        let ring = self.map(ANONYMOUS, PAGE);
        let register = DeviceAddress::new(self.register);
        let doorbell =
            self.add_signal(&AmdSignal::doorbell(register, DeviceAddress::new(descriptor)));
        let queue = HsaQueue::new(
            QueueType::MULTI,
            QueueFeatures::KERNEL_DISPATCH,
            DeviceAddress::new(ring),
            QueueSize::new(SLOTS as u32).unwrap(),
            doorbell,
            self.mappings.len() as u64,
        );
        self.write(descriptor, &AmdQueue::new(queue));
        let first = SLOTS - 1;
        self.store(descriptor + READ_INDEX, first);
        self.store(descriptor + WRITE_INDEX, first + packets.len() as u64);
        for index in 0..SLOTS {
            let packet = packets.get(index as usize).unwrap_or(&Packet::INVALID);
            self.write(ring + (first + index) % SLOTS * 64, packet.as_bytes());
        }
        Queue { descriptor, ring }
    }

    /// Loads the suite's kernels into device memory, and makes a launch of one.
    pub(crate) fn launch(&mut self, kernel: &str) -> KernelDispatch {
        let file = object::File::parse(aql_kernels::code_object("gfx906").unwrap()).unwrap();
        let base = self.map(VRAM, 512 * PAGE) + 3 * PAGE;
        for segment in file.segments() {
            self.write(base + segment.address(), segment.data().unwrap());
        }
        let symbol = file.symbol_by_name(&format!("{kernel}.kd")).unwrap();
        KernelDispatch::new(KernelObject::new(base + symbol.address()), Geometry::SINGLE)
    }

    /// Takes the first and the last sample, with no time between them.
    pub(crate) fn inspect(&self) -> Report {
        let mut smaps = String::new();
        for Mapping { start, len, kind: Kind(path, flags), .. } in &self.mappings {
            let title = format!("{start:x}-{:x} rw-p 00000000 00:00 0   {path}", start + len);
            writeln!(smaps, "{title}\nRss:   4 kB\nVmFlags: {flags} ").unwrap();
        }
        inspect::memory(self, smaps.as_bytes(), Duration::ZERO).unwrap()
    }
}

impl Memory for Process {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mapping = &self.mappings[self.mapping_index(address)];
        let range = address..address + bytes.len() as u64;
        assert!(range.end <= mapping.start + mapping.len, "a read at {address:#x} is not mapped");
        assert!(mapping.kind != REGISTERS, "a register was read");

        let stored = mapping.bytes.get((address - mapping.start) as usize..).unwrap_or_default();
        let len = stored.len().min(bytes.len());
        bytes.fill(0);
        bytes[..len].copy_from_slice(&stored[..len]);

        if let Some((word, value)) = &self.changing_word
            && range.contains(word)
        {
            let value = value(&self.reads.borrow()).to_le_bytes();
            bytes[(word - address) as usize..][..8].copy_from_slice(&value);
        }
        self.reads.borrow_mut().push(address);
        Ok(())
    }
}
