//! The hostcall protocol, with the test in the place of a wave.

use std::time::Duration;

use aql_core::SignalHandle;
use aql_core::kernarg::ArgKind;
use hsa_backend::driver::poll;
use hsa_backend::{Buffer, Services, Signal};

use crate::support::{LONG, Running};

const FUNCTION: u32 = 1;
const PRINTF: u32 = 2;
const MEMORY: u32 = 3;
const BEGIN: u64 = 1;
const END: u64 = 2;
const ONE_WORD: u64 = 1 << 5;

/// It always uses the first lane of packet 1.
struct Wave {
    kernel: Running,
    control: Buffer,
    header: Buffer,
    payload: Buffer,
    doorbell: Signal,
}

impl Wave {
    fn new(services: Services) -> Self {
        let kernel = Running::new(&[], services);
        let control = kernel.memory(kernel.service(ArgKind::HiddenHostcallBuffer), 48);
        let [headers, payloads, doorbell] = control.read::<[u64; 3]>(0).unwrap();
        // SAFETY: the mock keeps a borrowed signal alive.
        let doorbell = unsafe { kernel.agent.borrow_signal(SignalHandle::new(doorbell)) }.unwrap();
        let (header, payload) =
            (kernel.memory(headers + 24, 24), kernel.memory(payloads + 4096, 64));
        Self { kernel, control, header, payload, doorbell }
    }

    fn push(&self, service: u32, words: &[u64], next: u64) {
        self.payload.write(0, words).unwrap();
        self.header.write(0, &[next, 1, 1 << 32 | u64::from(service)]).unwrap();
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
        self.control.write(32, &1_u32).unwrap();
        self.doorbell.add(1);
    }

    /// `None` if the queue fails instead.
    fn call(&self, service: u32, words: &[u64]) -> Option<[u64; 2]> {
        self.push(service, words, 0);
        let is_answered = || self.header.read::<u32>(20).unwrap() == 0;
        poll(LONG, || (is_answered() || self.kernel.queue.check().is_err()).then_some(())).unwrap();
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        is_answered().then(|| self.payload.read(0).unwrap())
    }

    /// Gives the descriptor to go on with, but for its count of words.
    fn begin(&self, control: u64) -> u64 {
        self.call(PRINTF, &[BEGIN | ONE_WORD, control]).unwrap()[0] & !0xff
    }

    fn printf(&self, control: u64, format: &[u8; 8], argument: u64) -> Option<u64> {
        let id = self.begin(control);
        self.call(PRINTF, &[id | ONE_WORD, u64::from_le_bytes(*format)])?;
        Some(self.call(PRINTF, &[id | ONE_WORD | END, argument])?[0])
    }
}

#[test]
fn every_packet_starts_on_the_free_stack() {
    let wave = Wave::new(Services::new());
    let [headers, _, _, mut tagged, ready, mask] = wave.control.read::<[u64; 6]>(0).unwrap();
    let mut indices = Vec::new();
    while tagged != 0 {
        indices.push(tagged & mask);
        tagged = wave.kernel.memory(headers + 24 * (tagged & mask), 8).read(0).unwrap();
    }
    let info = wave.kernel.agent.info();
    assert!(indices.len() >= (info.compute_units * info.waves_per_unit) as usize);
    assert!(indices.iter().rev().copied().eq(0..indices.len() as u64));
    assert_eq!(ready, 0);
}

#[test]
fn messages_interleave_and_give_their_length() {
    let wave = Wave::new(Services::new());
    let other = wave.begin(0);
    assert_eq!(wave.printf(0, b"x=%d\n\0\0\0", 42), Some(5));
    wave.call(PRINTF, &[other | ONE_WORD | END, u64::from_le_bytes(*b"late\0\0\0\0")]).unwrap();
    wave.kernel.end();
    wave.kernel.submission.wait(LONG).unwrap();
    assert_eq!(wave.kernel.printed.take(), "x=42\nlate");
}

#[test]
fn what_went_to_standard_error_is_in_a_traps_error_and_stays_text() {
    let wave = Wave::new(Services::new());
    wave.printf(1, b"\x1b[2J%d\n\0", 7).unwrap();
    wave.kernel.trap();
    wave.kernel.assert_fails(&["it trapped", r#"last message was "\u{1b}[2J7""#]);
    assert_eq!(wave.kernel.printed.take(), "stderr: \x1b[2J7\n");
}

#[test]
fn only_the_host_functions_that_were_given_can_be_called() {
    let wave = Wave::new(Services::new().host_function(9, |args| [args.iter().sum(), args[6]]));
    assert_eq!(wave.call(FUNCTION, &[9, 1, 2, 3, 4, 5, 6, 7]), Some([28, 7]));
    assert_eq!(wave.call(FUNCTION, &[0x1234]), None);
    wave.kernel.assert_fails(&["host function 0x1234", "Services::host_function"]);
}

#[test]
fn a_panic_of_a_host_function_fails_the_queue() {
    let wave = Wave::new(Services::new().host_function(9, |_| panic!("on purpose")));
    assert_eq!(wave.call(FUNCTION, &[9]), None);
    wave.kernel.assert_fails(&["a host function panicked: on purpose"]);
}

#[test]
fn a_host_function_that_blocks_holds_up_neither_a_deadline_nor_a_drop() {
    let (entered, has_entered) = std::sync::mpsc::channel();
    let wave = Wave::new(Services::new().host_function(9, move |_| {
        entered.send(()).unwrap();
        loop {
            std::thread::park();
        }
    }));
    wave.push(FUNCTION, &[9], 0);
    has_entered.recv_timeout(LONG).unwrap();
    let error = wave.kernel.submission.wait(Duration::from_millis(10)).unwrap_err();
    assert_eq!(error.kind(), hsa_backend::ErrorKind::TimedOut);
    wave.kernel.queue.close().unwrap();
}

#[test]
fn the_heap_aligns_its_blocks_and_keeps_to_its_limit() {
    let wave = Wave::new(Services::new().heap_limit(5 << 20));
    let state = wave.kernel.memory(wave.kernel.service(ArgKind::HiddenHeapV1), 128 << 10);
    assert_eq!(state.read::<[u64; 2]>(state.len() - 16).unwrap(), [0; 2]);
    let allocate = |len| wave.call(MEMORY, &[0, len]).unwrap()[0];
    let (slab, block) = (allocate(2 << 20), allocate(3073));
    assert!(slab != 0 && slab.is_multiple_of(2 << 20) && block != 0 && block.is_multiple_of(4096));
    assert_eq!(wave.kernel.memory(slab, 2 << 20).kind(), hsa_backend::MemoryKind::Device);
    assert_eq!([allocate(3 << 20), allocate(u64::MAX)], [0; 2]);
    wave.call(MEMORY, &[slab, 0]).unwrap();
    assert_ne!(allocate(3 << 20), 0);
    assert_eq!(wave.call(MEMORY, &[slab, 0]), None);
    wave.kernel.assert_fails(&[&format!("freed {slab:#x}")]);
}

#[test]
fn whatever_a_wave_does_wrong_fails_its_queue() {
    type Misbehaviour = fn(&Wave);
    let endless = |wave: &Wave| {
        let id = wave.begin(0);
        while wave.call(PRINTF, &[id | (7 * ONE_WORD), 1, 1, 1, 1, 1, 1, 1]).is_some() {}
    };
    let cases: [(&str, Misbehaviour); 8] = [
        ("has a cycle", |wave| wave.push(PRINTF, &[], 1)),
        ("packet 4095 is listed as ready, but no wave waits", |wave| {
            wave.push(PRINTF, &[], u64::MAX);
        }),
        ("service 4", |wave| wave.push(4, &[], 0)),
        ("invalid descriptor 0x920", |wave| wave.push(PRINTF, &[0x920], 0)),
        ("invalid descriptor 0x5", |wave| wave.push(PRINTF, &[0x5], 0)),
        ("invalid control word 0x2", |wave| {
            assert_eq!(wave.printf(2, b"a\0\0\0\0\0\0\0", 0), None);
        }),
        ("format \"%y\" has the unknown conversion 'y'", |wave| {
            assert_eq!(wave.printf(0, b"%y\0\0\0\0\0\0", 0), None);
        }),
        ("longer than 1048576 bytes", endless),
    ];
    for (message, misbehave) in cases {
        let wave = Wave::new(Services::new());
        misbehave(&wave);
        wave.kernel.assert_fails(&[message]);
        // The agent's other queues go on.
        let agent = &wave.kernel.agent;
        agent.queue().build().unwrap().submit(&agent.batch(), LONG).unwrap().wait(LONG).unwrap();
    }
}
