//! The packets and kernargs that batches gave in the first release, and must go on giving.
//!
//! `golden.txt` shows each packet as its header and its eight 64-bit words. Addresses and handles
//! differ between runs, so it has names in their place. Change it only where a packet was wrong.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};

use aql_core::kernarg::ArgKind;
use aql_core::pm4::{IndirectBuffer, WriteData};
use aql_core::{
    BarrierAnd, Decoded, FenceScope, Geometry, Packet, PacketId, Pm4IndirectBuffer, gem5,
};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::Mock;
use hsa_backend::{
    Agent, Arg, Batch, Buffer, Kernel, Launch, MemoryKind, Queue, Signal, Step, Submission,
};

use crate::support::*;

/// Runs batches on a mock, and writes down what reaches its ring.
struct Transcript {
    mock: Mock,
    agent: Agent,
    queue: Queue,
    names: HashMap<u64, String>,
    /// The kernargs that each launch found when it ran.
    kernargs: Arc<Mutex<HashMap<PacketId, Vec<u8>>>>,
    /// The offsets of the kernargs that point to a service, which starts with its first launch.
    services: Vec<usize>,
    text: String,
}

impl Transcript {
    fn new(target: &str) -> Self {
        let mock = Mock::builder().stepped().target(target.parse().unwrap()).build().unwrap();
        let agent = mock.agent();
        let queue = agent.queue().size(256).build().unwrap();
        let names = HashMap::from([(queue.address().get(), "queue".to_owned())]);
        let (kernargs, services, text) = Default::default();
        Self { mock, agent, queue, names, kernargs, services, text }
    }

    fn signal(&mut self, name: &str, value: i64) -> Signal {
        let signal = self.agent.signal(value).unwrap();
        self.names.insert(signal.handle().get(), name.into());
        signal
    }

    fn buffer(&mut self, name: &str, kind: MemoryKind) -> Buffer {
        let buffer = self.agent.allocate(kind, 64).unwrap();
        self.names.insert(buffer.address().get(), name.into());
        self.names.insert(buffer.address().get() + 8, format!("{name}+8"));
        buffer
    }

    fn kernel(&mut self, info: KernelInfo) -> Kernel {
        let name = info.name.clone();
        let alignment = u64::from(info.kernarg_align);
        let is_service =
            |kind| matches!(kind, ArgKind::HiddenHostcallBuffer | ArgKind::HiddenHeapV1);
        let services = info.args.iter().filter(|arg| is_service(arg.kind));
        self.services.extend(services.map(|arg| arg.offset as usize));
        let kernargs = Arc::clone(&self.kernargs);
        let kernel = self.mock.kernel(info, move |group| {
            assert_eq!(kernarg_address(group.packet()).unwrap() % alignment, 0);
            kernargs.lock().unwrap().insert(group.packet_id(), group.kernargs().to_vec());
            Ok(())
        });
        self.names.insert(kernel.object().get(), name);
        kernel
    }

    /// Submits the batch that `record` makes.
    fn case(&mut self, title: &str, record: impl FnOnce(&mut Batch)) {
        let mut batch = self.agent.batch();
        record(&mut batch);
        self.batch(title, &batch);
    }

    fn batch(&mut self, title: &str, batch: &Batch) {
        let submission = self.queue.submit(batch, NOW).unwrap();
        self.submission(&format!("{title} (len {})", batch.len()), &submission);
    }

    fn submission(&mut self, title: &str, submission: &Submission) {
        let ids = (submission.first_id().get()..self.queue.write_index().get()).map(PacketId::new);
        let slots = self.queue.driver().slots();
        let packets: Vec<_> = ids.map(|id| (id, slots.get(id).snapshot())).collect();
        settle(&self.mock);
        submission.wait(NOW).unwrap();
        assert_eq!(self.mock.mistakes(), [], "{title}");

        writeln!(self.text, "{title}").unwrap();
        for (id, packet) in packets {
            let words = self.packet_words(packet).join(" ");
            writeln!(self.text, "  {}\n    {words}", packet.header()).unwrap();
            let kernargs = self.kernargs.lock().unwrap().remove(&id).unwrap_or_default();
            let pointer =
                |&offset| Some(u64::from_le_bytes(*kernargs.get(offset..)?.first_chunk()?));
            let services = self.services.iter().filter_map(pointer).filter(|&word| word != 0);
            self.names.extend(services.map(|word| (word, "service".into())));
            for row in self.words(&kernargs).chunks(8) {
                writeln!(self.text, "    kernargs: {}", row.join(" ")).unwrap();
            }
        }
    }

    fn packet_words(&self, packet: Packet) -> Vec<String> {
        let mut words = self.words(packet.as_bytes());
        if kernarg_address(packet).is_some_and(|address| address != 0) {
            words[5] = "kernargs".into();
        }
        let signal = packet.decode(self.agent.info().limits.dialect).completion_signal();
        if !signal.is_null() && !self.names.contains_key(&signal.get()) {
            words[7] = "private".into();
        }
        words
    }

    fn words(&self, bytes: &[u8]) -> Vec<String> {
        let name = |chunk: &[u8]| {
            let word = chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            self.names.get(&word).cloned().unwrap_or_else(|| format!("{word:x}"))
        };
        bytes.chunks(8).map(name).collect()
    }

    /// Compares the text with the part of `golden.txt` under `heading`.
    #[track_caller]
    fn compare(self, heading: &str) {
        let mut sections = include_str!("golden.txt").split("# ");
        let expected = sections.find_map(|section| section.strip_prefix(heading)).unwrap().trim();
        let actual = self.text.trim();
        let same = actual.lines().zip(expected.lines()).take_while(|(a, b)| a == b).count();
        assert!(actual.lines().eq(expected.lines()), "line {} differs:\n{actual}", same + 1);
    }
}

fn kernarg_address(packet: Packet) -> Option<u64> {
    match packet.decode(Default::default()) {
        Decoded::KernelDispatch(dispatch) => Some(dispatch.kernarg_address().get()),
        _ => None,
    }
}

fn launch<'a>(batch: &'a mut Batch, launch: Launch<'_>) -> Step<'a> {
    // SAFETY: these kernels touch no memory.
    unsafe { batch.launch(&launch) }.unwrap()
}

type Modifier<'a> = &'a dyn Fn(Step<'_>) -> Step<'_>;

/// Submits the step that `add` records, plain and then with each modifier.
fn every_modifier(t: &mut Transcript, name: &str, add: impl Fn(&mut Batch) -> Step<'_>) {
    let done = t.signal("done", 100);
    let kept = t.buffer("kept", MemoryKind::FineGrained);
    let modifiers: [(&str, Modifier<'_>); 8] = [
        ("plain", &|step| step),
        ("retain", &|step| step.retain(&kept)),
        ("signal", &|step| step.signal(&done)),
        ("concurrent", &|step| step.concurrent()),
        ("agent acquire", &|step| step.acquire(FenceScope::Agent)),
        ("agent release", &|step| step.release(FenceScope::Agent)),
        ("no release", &|step| step.release(FenceScope::None)),
        ("all at once", &|step| {
            step.signal(&done).concurrent().acquire(FenceScope::Agent).release(FenceScope::Agent)
        }),
    ];
    for (modifier, modify) in modifiers {
        t.case(&format!("{name}, {modifier}"), |batch| _ = modify(add(batch)));
    }
}

#[test]
fn markers_and_waits() {
    let mut t = Transcript::new("gfx90a");
    let signals: Vec<_> = (0..11).map(|index| t.signal(&format!("s{index}"), 0)).collect();
    let signals: Vec<_> = signals.iter().collect();
    let [a, b] = ["a", "b"].map(|name| t.signal(name, 1));

    t.case("nothing", |_| {});
    every_modifier(&mut t, "marker", Batch::marker);
    every_modifier(&mut t, "wait for all of 6", |batch| batch.wait_all(&signals[..6]));
    every_modifier(&mut t, "wait for any of 2", |batch| batch.wait_any([signals[0], signals[1]]));
    for count in [0, 1, 5, 11] {
        t.case(&format!("wait for all of {count}"), |batch| _ = batch.wait_all(&signals[..count]));
    }
    t.case("wait for any of 5", |batch| _ = batch.wait_any([0, 1, 2, 3, 4].map(|at| signals[at])));
    t.case("marker, no acquire", |batch| _ = batch.marker().acquire(FenceScope::None));
    t.case("marker, two signals", |batch| _ = batch.marker().signal(&a).signal(&b));
    t.case("two markers, the last concurrent", |batch| {
        batch.marker();
        batch.marker().concurrent();
    });
    t.compare("Markers and waits");
}

#[test]
fn launches() {
    let mut t = Transcript::new("gfx90a");
    let [x, y] = ["x", "y"].map(|name| t.buffer(name, MemoryKind::FineGrained));
    let add = t.kernel(describe("add", &[POINTER, POINTER, WORD]));
    let bare = t.kernel(describe("bare", &[]));
    let mut info = describe("wide", &[WORD]);
    info.kernarg_align = 256;
    let wide = t.kernel(info);
    let args = [Arg::Buffer(&x), Arg::BufferAt(&y, 8), Arg::of(&7_u32)];

    every_modifier(&mut t, "launch", |batch| record(batch, &add, &args));
    t.case("no arguments", |batch| _ = record(batch, &bare, &[]));

    let mut batch = t.agent.batch();
    let first = record(&mut batch, &add, &args).release(FenceScope::Agent).id();
    record(&mut batch, &wide, &[Arg::of(&8_u32)]).concurrent().acquire(FenceScope::Agent);
    let last = record(&mut batch, &add, &args).id();
    t.batch("three launches", &batch);
    t.batch("replayed", &batch);
    let copy = batch.clone();
    // SAFETY: the kernel touches no memory.
    unsafe {
        batch.set_arg(first, 0, Arg::Buffer(&y)).unwrap();
        batch.set_arg(last, 1, Arg::Address(x.address())).unwrap();
        batch.set_arg(last, 2, Arg::of(&9_u32)).unwrap();
    }
    t.batch("patched", &batch);
    t.batch("a clone from before the patches", &copy);
    batch.clear();
    record(&mut batch, &wide, &[Arg::of(&10_u32)]);
    t.batch("cleared and used again", &batch);

    // SAFETY: the kernel touches no memory.
    let submission = unsafe { t.queue.launch(&Launch::new(&add, Geometry::SINGLE, &args), NOW) };
    t.submission("Queue::launch", &submission.unwrap());
    t.compare("Launches");
}

#[test]
fn launch_options_and_hidden_arguments() {
    let mut t = Transcript::new("gfx803");
    let hidden = ArgKind::ALL.iter().filter(|kind| kind.is_hidden()).map(|&kind| match kind {
        ArgKind::HiddenGroupSize(_) | ArgKind::HiddenRemainder(_) | ArgKind::HiddenGridDims => {
            (kind, 2)
        }
        ArgKind::HiddenBlockCount(_)
        | ArgKind::HiddenDynamicLdsSize
        | ArgKind::HiddenPrivateBase
        | ArgKind::HiddenSharedBase => (kind, 4),
        _ => (kind, 8),
    });
    let local = (ArgKind::DynamicSharedPointer, 4);
    let kinds: Vec<_> = [local, local].into_iter().chain(hidden).collect();
    let mut info = describe("hidden", &kinds);
    info.group_size = 0x100;
    info.private_size = 0x20;
    let kernel = t.kernel(info);
    let mut info = describe("recursive", &[]);
    info.dynamic_stack = true;
    let recursive = t.kernel(info);

    let args = [Arg::GroupMemory(0x40), Arg::GroupMemory(0x10)];
    let plain = Launch::new(&kernel, Geometry::from_work_items([10, 7], [4, 2]).unwrap(), &args);
    for (title, options) in [
        ("defaults", plain),
        ("dynamic group size", plain.with_dynamic_group_size(0x200)),
        ("extra private size", plain.with_extra_private_size(0x300)),
        ("global offset", plain.with_global_offset([0xa, 0xb, 0xc])),
        ("exact dimensions", plain.with_exact_dimensions()),
        ("dynamic stack", Launch::new(&recursive, Geometry::SINGLE, &[])),
    ] {
        t.case(title, |batch| _ = launch(batch, options));
    }
    t.compare("Launch options");
}

#[test]
fn pm4() {
    for target in ["gfx90a", "gfx803"] {
        let mut t = Transcript::new(target);
        let cell = t.buffer("cell", MemoryKind::FineGrained);
        let commands = t.buffer("commands", MemoryKind::Executable);
        commands.write(0, &WriteData::encode(cell.address(), 1).unwrap()).unwrap();
        let packet = Pm4IndirectBuffer::new(IndirectBuffer::new(commands.address(), 5).unwrap());
        // SAFETY: the commands are valid, and outlive the submissions.
        every_modifier(&mut t, "pm4", |batch| unsafe { batch.pm4(packet) });
        t.compare(&format!("PM4 on {target}"));
    }
}

#[test]
fn raw_packets() {
    let mut t = Transcript::new("gfx90a");
    let [own, stolen] = ["own", "stolen"].map(|name| t.signal(name, 100));
    let destination = t.buffer("destination", MemoryKind::FineGrained);
    let kernel = t.kernel(describe("bare", &[]));
    let steal =
        gem5::Function::StealKernelSignal { kernel_id: 0, destination: destination.address() };

    t.case("agent dispatch", |batch| {
        record(batch, &kernel, &[]).signal(&stolen);
        // SAFETY: the buffer and the signal outlive the submission.
        unsafe { batch.packet(steal.dispatch(own.handle())) }.unwrap();
    });
    // SAFETY: the packet names nothing.
    every_modifier(&mut t, "barrier", |batch| unsafe { batch.packet(BarrierAnd::new()) }.unwrap());
    // SAFETY: the signal outlives the submission.
    t.case("its own signal", |batch| _ = unsafe { batch.packet(marker(&own)) }.unwrap());
    t.compare("Raw packets");
}
