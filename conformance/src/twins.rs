//! The suite's kernels on the mock. A *twin* is a Rust function that does what a GPU kernel does.

use std::time::Duration;

use aql_core::{DeviceAddress, Packet, PacketId, SignalHandle};
use aql_kernels::{Kernel, Machine, Outcome};
use hsa_backend::mock::{Interrupt, Mock, Workgroup};

/// Registers the twin of each of the [suite's kernels](aql_kernels) under its name.
pub fn register_twins(mock: &Mock) {
    for &kernel in Kernel::ALL {
        mock.register(kernel.name(), move |group| run_twin(kernel, group));
    }
}

pub(crate) fn run_twin(kernel: Kernel, group: &mut Workgroup<'_>) -> Result<(), Interrupt> {
    let geometry = group.geometry();
    let place = group.place();
    match kernel.run(&mut OnMock(group), &geometry, &place)? {
        Outcome::Done => Ok(()),
        Outcome::Pending => Err(Interrupt::Yield),
        Outcome::Trapped => Err(Interrupt::Trap),
    }
}

struct OnMock<'a, 'b>(&'a mut Workgroup<'b>);

impl Machine for OnMock<'_, '_> {
    type Error = Interrupt;

    fn kernargs(&mut self, offset: usize, bytes: &mut [u8]) -> Result<(), Interrupt> {
        let block = self.0.kernargs().get(offset..offset + bytes.len());
        bytes.copy_from_slice(block.ok_or(Interrupt::Trap)?);
        Ok(())
    }

    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Interrupt> {
        self.0.read(address, bytes)
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Interrupt> {
        self.0.write(address, bytes)
    }

    fn load_acquire(&mut self, address: DeviceAddress) -> Result<u32, Interrupt> {
        self.0.load(address, 0).map(u32::from_le)
    }

    fn store_release(&mut self, address: DeviceAddress, value: u32) -> Result<(), Interrupt> {
        self.0.store(address, 0, value.to_le())
    }

    fn signal_load(&mut self, signal: SignalHandle) -> Result<i64, Interrupt> {
        self.0.load_signal(signal)
    }

    fn signal_add(&mut self, signal: SignalHandle, amount: i64) -> Result<(), Interrupt> {
        self.0.add_to_signal(signal, amount)
    }

    fn group_memory(&mut self) -> &mut [u8] {
        self.0.group_memory()
    }

    fn private_memory(&mut self, item: u32) -> &mut [u8] {
        self.0.private_memory(item)
    }

    fn packet(&self) -> Packet {
        self.0.packet()
    }

    fn packet_id(&self) -> PacketId {
        self.0.packet_id()
    }

    fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }
}
