//! Puts the pieces of a hostcall `printf` together. Each lane has its own message, and they interleave.

use std::collections::HashMap;

use super::error::ServiceError;
use super::format::{self, Arguments, MAX_TEXT};
use super::hostcall::Request;

/// The most that unfinished messages hold together.
const MAX_BYTES: usize = 256 << 20;

/// A request's first word.
#[bitfield_struct::bitfield(u64)]
struct Descriptor {
    begins: bool,
    ends: bool,
    #[bits(3)]
    reserved: u8,
    #[bits(3)]
    words: usize,
    #[bits(56)]
    id: u64,
}

pub(super) struct Messages {
    unfinished: HashMap<u64, Vec<u8>>,
    bytes: usize,
    max_count: usize,
    next_id: u64,
}

pub(super) enum Progress {
    /// The lane goes on with this descriptor.
    Unfinished(u64),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

impl Messages {
    pub(super) fn new(lanes: usize) -> Self {
        Self { unfinished: HashMap::new(), bytes: 0, max_count: lanes, next_id: 0 }
    }

    pub(super) fn add(
        &mut self,
        [descriptor, data @ ..]: Request,
    ) -> Result<Progress, ServiceError> {
        let invalid = ServiceError::Descriptor(descriptor);
        let mut descriptor = Descriptor(descriptor);
        if descriptor.begins() {
            descriptor = descriptor.with_begins(false).with_id(self.next_id);
            self.unfinished.insert(self.next_id, Vec::new());
            self.next_id += 1;
        }
        let count = self.unfinished.len();
        let message = (self.unfinished.get_mut(&descriptor.id()))
            .filter(|_| descriptor.reserved() == 0)
            .ok_or(invalid)?;
        message.extend(data[..descriptor.words()].iter().flat_map(|word| word.to_le_bytes()));
        self.bytes += 8 * descriptor.words();
        if message.len() > MAX_TEXT {
            return Err(ServiceError::MessageTooLong(MAX_TEXT));
        } else if count > self.max_count || self.bytes > MAX_BYTES {
            return Err(ServiceError::TooManyMessages(MAX_BYTES));
        } else if !descriptor.ends() {
            return Ok(Progress::Unfinished(descriptor.0));
        }
        let message = self.unfinished.remove(&descriptor.id()).unwrap_or_default();
        self.bytes -= message.len();
        finish(&message)
    }
}

/// A message is a control word, a format and its arguments.
fn finish(message: &[u8]) -> Result<Progress, ServiceError> {
    let (control, mut rest) = message.split_first_chunk().ok_or(ServiceError::NoFormat)?;
    let finished = match u64::from_le_bytes(*control) {
        0 => Progress::Stdout,
        1 => Progress::Stderr,
        other => return Err(ServiceError::Control(other)),
    };
    let format = format::take_string(&mut rest).ok_or(ServiceError::NoFormat)?;
    format::format(format, Arguments::Words(rest)).map(finished)
}
