//! Reads a binary ring dump.

use std::io::Read;

use aql_core::Packet;

use super::{Cause, Error, Found, Position, Sink};

pub(super) fn read(mut input: impl Read, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut slot = Vec::with_capacity(Packet::SIZE);
    let mut offset = 0;
    loop {
        slot.clear();
        let bytes =
            (&mut input).take(Packet::SIZE as u64).read_to_end(&mut slot).map_err(Error::Input)?;
        match slot.first_chunk() {
            Some(&whole) => {
                sink.packet(Found::new(Packet::from_bytes(whole), Position::Offset(offset)))?;
            }
            None if bytes == 0 => return Ok(()),
            None => return sink.problem(Position::Offset(offset), Cause::CutShort { bytes }),
        }
        offset += Packet::SIZE as u64;
    }
}
