//! PM4 indirect buffers.

use std::sync::atomic::Ordering::Release;

use aql_core::pm4::{Command, Commands, Opcode, Pm4Error};
use aql_core::{Pm4IndirectBuffer, Status};

use super::error::DeviceError;
use super::memory::{Access, PageTable};

impl From<Pm4Error> for DeviceError {
    fn from(error: Pm4Error) -> Self {
        Self::Refused(Status::INVALID_PACKET_FORMAT, error.to_string())
    }
}

pub(super) fn run(packet: &Pm4IndirectBuffer, table: &PageTable) -> Result<(), DeviceError> {
    let buffer = packet.buffer()?;
    let mut bytes = vec![0; buffer.dwords() as usize * size_of::<u32>()];
    table.span(buffer.address().get(), bytes.len(), Access::Execute)?.read(&mut bytes);
    for command in Commands::new(&bytes) {
        match command? {
            Command::Nop => {}
            Command::WriteData(write) => {
                for (address, value) in write.stores() {
                    table.u32_at(address.get(), Access::Write)?.store(value, Release);
                }
            }
            // ROCr invalidates the instruction cache after it loads code.
            Command::Other { header, .. } if header.opcode() == Opcode::ACQUIRE_MEM => {}
            other => report_once!(
                "PM4 commands other than NOP and WRITE_DATA have no effect, such as {other}"
            ),
        }
    }
    Ok(())
}

/// ROCr 5.2 and 6.3 make all memory executable and writable, so they cannot show these faults.
#[cfg(test)]
mod tests {
    use aql_core::DeviceAddress;
    use aql_core::pm4::{IndirectBuffer, WriteData};
    use zerocopy::IntoBytes;

    use super::*;
    use crate::abi::MemoryFlags;
    use crate::allocation::Allocation;
    use crate::gpu::error::Cause;
    use crate::gpu::memory::Memory;

    /// Runs a buffer that writes to its own page.
    fn fault_with(flags: MemoryFlags) -> Option<Cause> {
        let page = Allocation::page(0x1000, flags);
        let mut memory = Memory::default();
        let write = WriteData::encode(DeviceAddress::new(0x1100), 1).unwrap();
        page.span(0x1000, size_of_val(&write)).unwrap().write(write.as_bytes());
        memory.map(&page);
        let buffer = IndirectBuffer::new(DeviceAddress::new(0x1000), write.len() as u32).unwrap();
        match run(&Pm4IndirectBuffer::new(buffer), &memory.table).err()? {
            DeviceError::Page(fault) => Some(fault.cause),
            DeviceError::Refused(_, reason) => panic!("{reason}"),
        }
    }

    #[test]
    fn a_buffer_must_be_executable_and_its_target_writable() {
        assert_eq!(fault_with(MemoryFlags::EXECUTABLE | MemoryFlags::WRITABLE), None);
        assert_eq!(fault_with(MemoryFlags::WRITABLE), Some(Cause::NotExecutable));
        assert_eq!(fault_with(MemoryFlags::EXECUTABLE), Some(Cause::ReadOnly));
    }
}
