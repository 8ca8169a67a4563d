//! PM4 indirect buffers.

use std::sync::atomic::Ordering::Release;

use aql_core::pm4::{Command, Commands, Opcode, Pm4Error};
use aql_core::{Pm4IndirectBuffer, Status};

use super::memory::{Access, PageTable};
use super::trouble::Trouble;

impl From<Pm4Error> for Trouble {
    fn from(error: Pm4Error) -> Self {
        Self::Refused(Status::INVALID_PACKET_FORMAT, error.to_string())
    }
}

pub(super) fn run(packet: &Pm4IndirectBuffer, table: &PageTable) -> Result<(), Trouble> {
    let buffer = packet.buffer()?;
    let mut bytes = vec![0; buffer.dwords() as usize * size_of::<u32>()];
    table
        .span(buffer.address().get(), bytes.len(), Access::Execute)?
        .read(&mut bytes);
    for command in Commands::new(&bytes) {
        match command? {
            Command::Nop => {}
            Command::WriteData(write) => {
                for (address, value) in write.stores() {
                    table
                        .u32_at(address.get(), Access::Write)?
                        .store(value, Release);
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
