//! Each twin does what its kernel's documentation says.

use std::time::Duration;

use aql_core::{BarrierAnd, DeviceAddress, Geometry, Packet, PacketId, SignalHandle};
use aql_kernels::args::*;
use aql_kernels::{Kernel, Machine, Outcome};
use zerocopy::little_endian::{F32, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Addresses are offsets into `memory`, and there is one signal.
#[derive(Default)]
struct Flat {
    kernargs: Vec<u8>,
    memory: Vec<u8>,
    group: Vec<u8>,
    /// Work-items share these if there are too few.
    private: Vec<Vec<u8>>,
    signal: i64,
    elapsed: Duration,
}

#[derive(Debug, PartialEq)]
struct Fault;

impl Flat {
    fn new(args: impl IntoBytes + Immutable, words: usize) -> Self {
        Self { kernargs: args.as_bytes().into(), memory: vec![0; 4 * words], ..Self::default() }
    }

    fn at(&mut self, address: DeviceAddress, length: usize) -> Result<&mut [u8], Fault> {
        self.memory.get_mut(address.get() as usize..).and_then(|m| m.get_mut(..length)).ok_or(Fault)
    }

    fn words(&self) -> Vec<u32> {
        self.memory.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
    }

    fn run<const N: usize>(
        &mut self,
        kernel: Kernel,
        grid: [u64; N],
        group: [u32; N],
    ) -> Result<Outcome, Fault> {
        let geometry = Geometry::from_work_items(grid, group).unwrap();
        for group in geometry.workgroups() {
            match kernel.run(self, &geometry, &group)? {
                Outcome::Done => {}
                other => return Ok(other),
            }
        }
        Ok(Outcome::Done)
    }
}

impl Machine for Flat {
    type Error = Fault;

    fn kernargs(&mut self, offset: usize, bytes: &mut [u8]) -> Result<(), Fault> {
        bytes.copy_from_slice(self.kernargs.get(offset..offset + bytes.len()).ok_or(Fault)?);
        Ok(())
    }
    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Fault> {
        self.at(address, bytes.len()).map(|memory| bytes.copy_from_slice(memory))
    }
    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Fault> {
        self.at(address, bytes.len()).map(|memory| memory.copy_from_slice(bytes))
    }
    fn load_acquire(&mut self, address: DeviceAddress) -> Result<u32, Fault> {
        Ok(U32::read_from_bytes(self.at(address, 4)?).unwrap().get())
    }
    fn store_release(&mut self, address: DeviceAddress, value: u32) -> Result<(), Fault> {
        self.write(address, &value.to_le_bytes())
    }
    fn signal_load(&mut self, _: SignalHandle) -> Result<i64, Fault> {
        Ok(self.signal)
    }
    fn signal_add(&mut self, _: SignalHandle, amount: i64) -> Result<(), Fault> {
        self.signal += amount;
        Ok(())
    }
    fn group_memory(&mut self) -> &mut [u8] {
        &mut self.group
    }
    fn private_memory(&mut self, item: u32) -> &mut [u8] {
        let areas = self.private.len();
        &mut self.private[item as usize % areas]
    }
    fn packet(&self) -> Packet {
        BarrierAnd::new().build()
    }
    fn packet_id(&self) -> PacketId {
        PacketId::new(1 << 40)
    }
    fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

const DONE: Result<Outcome, Fault> = Ok(Outcome::Done);

fn fill(count: u32, row: u32, plane: u32) -> Flat {
    let args = Fill { cells: 0.into(), count: count.into(), row: row.into(), plane: plane.into() };
    Flat::new(args, count as usize)
}

#[test]
fn fill_marks_a_ragged_grid_and_spares_the_guard_cells() {
    let mut machine = fill(1600, 100, 400);
    assert_eq!(machine.run(Kernel::Fill, [99, 3, 3], [70, 2, 2]), DONE);
    for (cell, value) in machine.words().into_iter().enumerate() {
        let inside = cell % 100 < 99 && cell / 100 % 4 < 3 && cell / 400 < 3;
        assert_eq!(value, u32::from(inside), "cell {cell}");
    }
}

#[test]
fn fill_gathers_strays_in_the_last_cell() {
    let mut machine = fill(4, u32::MAX, u32::MAX);
    assert_eq!(machine.run(Kernel::Fill, [10, 2], [8, 1]), DONE);
    assert_eq!(machine.words(), [1, 1, 1, 17]);
}

#[test]
fn echo_reports_the_last_work_item() {
    let args = Echo { out: 0.into(), values: [1, 2, 3, 4].map(Into::into) };
    let mut machine = Flat::new(args, size_of::<Echoed>() / 4);
    machine.kernargs.extend(0..=255);
    assert_eq!(machine.run(Kernel::Echo, [100, 7], [64, 2]), DONE);
    let echoed = Echoed::read_from_bytes(&machine.memory).unwrap();
    assert_eq!(echoed.values, args.values);
    assert_eq!(echoed.packet_id, 1 << 40);
    assert_eq!(echoed.packet, machine.packet().into_bytes());
    assert_eq!(
        (echoed.group_id, echoed.local_id),
        ([1, 3, 0].map(U32::new), [35, 0, 0].map(U32::new))
    );
    assert_eq!(echoed.hidden.as_bytes(), Vec::from_iter(0..72));
}

#[test]
fn copy_stops_at_its_count_and_reports_a_fault() {
    let mut machine =
        Flat::new(CopyWords { to: 400.into(), from: 0.into(), count: 99.into() }, 200);
    machine.memory[..400].fill(1);
    assert_eq!(machine.run(Kernel::Copy, [256], [128]), DONE);
    assert_eq!(machine.words()[100..], [[0x0101_0101; 99].as_slice(), &[0]].concat());
    machine.memory.truncate(500);
    assert_eq!(machine.run(Kernel::Copy, [256], [128]), Err(Fault));
}

#[test]
fn vector_add_adds() {
    let mut machine =
        Flat::new(VectorAdd { a: 0.into(), b: 8.into(), sum: 16.into(), count: 2.into() }, 0);
    machine.memory = [1.0, 2.0, 0.5, -4.0, 9.0, 9.0, 9.0].map(F32::new).as_bytes().into();
    assert_eq!(machine.run(Kernel::VectorAdd, [3], [3]), DONE);
    assert_eq!(machine.words()[4..], [1.5, -2.0, 9.0].map(f32::to_bits));
}

#[test]
fn spin_is_pending_until_released_or_out_of_time() {
    let mut machine = Flat::new(Spin { flag: 0.into(), status: 4.into(), timeout_ms: 5.into() }, 2);
    for (ms, flag, outcome, status) in [
        (4, 0, Outcome::Pending, WaitStatus::Waiting),
        (5, 0, Outcome::Done, WaitStatus::TimedOut),
        (9, 1, Outcome::Done, WaitStatus::Released),
    ] {
        machine.elapsed = Duration::from_millis(ms);
        machine.memory[0] = flag;
        assert_eq!(machine.run(Kernel::Spin, [1], [1]), Ok(outcome));
        assert_eq!(machine.words()[1], status as u32);
    }
}

#[test]
fn one_kernel_adds_to_a_signal_and_another_sees_it() {
    let add = SignalAdd { signal: 64.into(), amount: (-3).into() };
    let wait = SignalWait {
        signal: 64.into(),
        value: (-30).into(),
        status: 0.into(),
        timeout_ms: 5.into(),
    };
    let mut machine = Flat::new(wait, 1);
    assert_eq!(machine.run(Kernel::SignalWait, [1], [1]), Ok(Outcome::Pending));
    machine.kernargs = add.as_bytes().into();
    assert_eq!(machine.run(Kernel::SignalAdd, [5, 2], [4, 2]), DONE);
    machine.kernargs = wait.as_bytes().into();
    assert_eq!(machine.run(Kernel::SignalWait, [1], [1]), DONE);
    assert_eq!(machine.words(), [WaitStatus::Released as u32]);
}

#[test]
fn lds_counts_the_words_that_exist_and_do_not_overlap() {
    for (bytes, offset, intact) in
        [(1064, 1024, 266), (4096, 1024, 266), (1024, 1024, 256), (1064, 0, 256)]
    {
        let args = Lds {
            intact: 0.into(),
            dynamic: offset.into(),
            dynamic_words: 10.into(),
            seed: 7.into(),
        };
        let mut machine = Flat { group: vec![0; bytes], ..Flat::new(args, 2) };
        assert_eq!(machine.run(Kernel::Lds, [100], [64]), DONE);
        assert_eq!(machine.words(), [intact; 2]);
    }
}

#[test]
fn scratch_notices_memory_that_is_short_or_shared() {
    for (areas, bytes, intact) in
        [(2, 256, [64, 64, 64]), (2, 128, [32, 32, 32]), (1, 256, [0, 64, 64])]
    {
        let args = Scratch { intact: 0.into(), seed: 7.into() };
        let mut machine = Flat { private: vec![vec![0; bytes]; areas], ..Flat::new(args, 3) };
        assert_eq!(machine.run(Kernel::ScratchSmall, [3], [2]), DONE);
        assert_eq!(machine.words(), intact);
    }
}

#[test]
fn nop_and_trap_need_no_kernargs() {
    assert_eq!(Flat::default().run(Kernel::Nop, [1], [1]), DONE);
    assert_eq!(Flat::default().run(Kernel::Trap, [1], [1]), Ok(Outcome::Trapped));
}

#[test]
fn names_and_numbers_lead_back_to_their_kernel() {
    for &kernel in Kernel::ALL {
        assert_eq!(Kernel::from_name(kernel.name()), Some(kernel));
        assert_eq!(Kernel::from_number(kernel.number()), Some(kernel));
    }
    assert_eq!(Kernel::from_number(0), None);
}
