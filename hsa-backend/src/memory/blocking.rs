//! Copies that the calling thread waits for.

use std::mem;
use std::time::Duration;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Buffer, MemoryKind, words};
use crate::deadline::Countdown;
use crate::{Agent, CopyError, Deadline, Error, copy};

/// How much passes through the host at a time.
const CHUNK: usize = 4 << 20;
/// How long a transfer with no deadline may take. A kernel that fills the GPU can hold it up.
pub(crate) const COPY_TIMEOUT: Duration = Duration::from_secs(60);

impl Buffer {
    /// Copies a value, an array or a slice in.
    pub fn write<T: IntoBytes + Immutable + ?Sized>(
        &self,
        offset: usize,
        value: &T,
    ) -> Result<(), Error> {
        words::check(offset, size_of_val(value), self.len)?;
        let outcome = self.driver().write(self.offset + offset, value.as_bytes());
        self.agent().system().note_host_write();
        outcome.inspect_err(|error| self.leak_if_in_use(error))
    }

    /// Copies a value or an array out.
    pub fn read<T: FromBytes + IntoBytes>(&self, offset: usize) -> Result<T, Error> {
        let mut value = T::new_zeroed();
        self.read_into(offset, &mut value)?;
        Ok(value)
    }

    /// Copies out enough to fill `value`, which may be a slice.
    pub fn read_into<T: FromBytes + IntoBytes + ?Sized>(
        &self,
        offset: usize,
        value: &mut T,
    ) -> Result<(), Error> {
        words::check(offset, size_of_val(value), self.len)?;
        let outcome = self.driver().read(self.offset + offset, value.as_mut_bytes());
        outcome.inspect_err(|error| self.leak_if_in_use(error))
    }

    /// Copies all of `source`, which may be of any kind and any agent, in at `offset`.
    ///
    /// If either is device memory, a GPU that can reach both does it. If there is none, the bytes
    /// pass through the host.
    pub fn copy_from(&self, offset: usize, source: &Self) -> Result<(), Error> {
        let Some(to) = self.target_for(offset, source)? else { return Ok(()) };
        match to.agent_to_copy(source) {
            Some(agent) => {
                let gibibytes = u32::try_from(to.len >> 30).unwrap_or(u32::MAX);
                agent.copy_and_wait(&to, source, (COPY_TIMEOUT * gibibytes.max(1)).into())
            }
            None => to.copy_through_host(source),
        }
    }

    /// [Writes](Self::write), but waits for a GPU only until the deadline. After a timeout, some of
    /// the bytes may still arrive.
    pub fn write_within<T: IntoBytes + Immutable + ?Sized>(
        &self,
        offset: usize,
        value: &T,
        deadline: impl Into<Deadline>,
    ) -> Result<(), Error> {
        if !self.kind().is_on_device() {
            return self.write(offset, value);
        }
        let to = self.view(offset, size_of_val(value))?;
        to.in_stages(deadline.into(), |start, part, staging, left| {
            staging.write(0, &value.as_bytes()[start..][..part.len])?;
            self.agent().copy_and_wait(part, staging, left)
        })
    }

    /// [Reads](Self::read_into), but waits for a GPU only until the deadline. Unlike that call, it
    /// cannot read device memory once the agent has been shut down.
    pub fn read_within<T: FromBytes + IntoBytes + ?Sized>(
        &self,
        offset: usize,
        value: &mut T,
        deadline: impl Into<Deadline>,
    ) -> Result<(), Error> {
        if !self.kind().is_on_device() {
            return self.read_into(offset, value);
        }
        let from = self.view(offset, size_of_val(value))?;
        from.in_stages(deadline.into(), |start, part, staging, left| {
            self.agent().copy_and_wait(staging, part, left)?;
            staging.read_into(0, &mut value.as_mut_bytes()[start..][..part.len])
        })
    }

    /// [Copies](Self::copy_from), but waits for a GPU only until the deadline. After a timeout, some
    /// of the bytes may still arrive.
    pub fn copy_from_within(
        &self,
        offset: usize,
        source: &Self,
        deadline: impl Into<Deadline>,
    ) -> Result<(), Error> {
        let Some(to) = self.target_for(offset, source)? else { return Ok(()) };
        if let Some(agent) = to.agent_to_copy(source) {
            return agent.copy_and_wait(&to, source, deadline.into());
        }
        let mut countdown = Countdown::new(deadline.into());
        source.in_chunks(|start, bytes| {
            source.read_within(start, bytes, countdown.rest())?;
            to.write_within(start, bytes, countdown.rest())
        })
    }

    /// Where a copy of `source` goes. It is `None` if that is `source` itself.
    fn target_for(&self, offset: usize, source: &Self) -> Result<Option<Self>, Error> {
        let to = self.view(offset, source.len)?;
        if to.allocation_id() == source.allocation_id() && to.offset == source.offset {
            return Ok(None);
        }
        copy::check_ends(&to, source).map(|()| Some(to))
    }

    /// The owner of device memory at either end, if it can reach both.
    fn agent_to_copy<'a>(&'a self, source: &'a Self) -> Option<&'a Agent> {
        let ends = [source, self];
        let reaches_both = |agent: &&Agent| {
            agent.running().is_ok() && ends.iter().all(|end| end.check_usable_by(agent).is_ok())
        };
        ends.iter()
            .filter(|end| end.kind().is_on_device())
            .map(|end| end.agent())
            .find(reaches_both)
    }

    /// Copies `source`, which has the same length, without a copy engine that reaches both.
    pub(crate) fn copy_through_host(&self, source: &Self) -> Result<(), Error> {
        source.in_chunks(|start, bytes| {
            source.read_into(start, bytes)?;
            self.write(start, bytes)
        })
    }

    /// Gives `step` the start of each chunk, and room for its bytes.
    fn in_chunks(
        &self,
        mut step: impl FnMut(usize, &mut [u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut bytes = vec![0_u8; self.len.min(CHUNK)];
        let mut starts = (0..self.len).step_by(CHUNK);
        starts.try_for_each(|start| step(start, &mut bytes[..CHUNK.min(self.len - start)]))
    }

    /// Gives `step` the start of each chunk, the chunk, as much pinned memory, and the time left.
    fn in_stages(
        &self,
        deadline: Deadline,
        mut step: impl FnMut(usize, &Self, &Self, Deadline) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut countdown = Countdown::new(deadline);
        let staging = self.agent().allocate_uninit(MemoryKind::FineGrained, self.len.min(CHUNK))?;
        (0..self.len).step_by(CHUNK).try_for_each(|start| {
            let len = CHUNK.min(self.len - start);
            step(start, &self.view(start, len)?, &staging.view(0, len)?, countdown.rest())
        })
    }

    /// Leaks the memory if the driver gave up on a copy, since that may yet touch it.
    fn leak_if_in_use(&self, error: &Error) {
        let has_faulted = self.agent().driver().check_running().is_err();
        if has_faulted || matches!(error, Error::Copy(CopyError::TimedOut(_))) {
            mem::forget(self.clone());
        }
    }
}

impl Agent {
    fn copy_and_wait(&self, to: &Buffer, from: &Buffer, deadline: Deadline) -> Result<(), Error> {
        self.driver().check_running()?;
        self.copy(to, from, &[])?.wait(deadline).map_err(Error::Wait)
    }
}
