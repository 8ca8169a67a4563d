//! Memory that an agent can reach.

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use aql_core::DeviceAddress;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::driver::DriverMemory;
use crate::owned::Owned;
use crate::{Agent, Error, words};

/// What memory is for, which decides where it is and when writes to it are seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Host memory for the arguments of raw dispatches.
    Kernarg,
    /// Host memory that the host and a running kernel can share.
    FineGrained,
    /// Host memory that the agent may cache. Writes cross over at system-scope fences.
    CoarseGrained,
    /// The agent's own memory, which the host reaches only by copies. It is coarse-grained.
    Device,
    /// Host memory from which the agent may run PM4 commands.
    Executable,
}

impl MemoryKind {
    /// Whether it is the agent's own memory, which the host reaches only by copies.
    pub(crate) fn is_on_device(self) -> bool {
        match self {
            Self::Device => true,
            Self::Kernarg | Self::FineGrained | Self::CoarseGrained | Self::Executable => false,
        }
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kernarg => "kernarg",
            Self::FineGrained => "fine-grained",
            Self::CoarseGrained => "coarse-grained",
            Self::Device => "device",
            Self::Executable => "executable",
        })
    }
}

/// An allocation. Clones refer to the same one, which is freed with the last of them.
///
/// It is reached by copies, never by reference, since the agent may be changing it. Offsets and
/// lengths are in bytes.
#[derive(Clone, Debug)]
pub struct Buffer(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    driver: Owned<dyn DriverMemory>,
    address: DeviceAddress,
    len: usize,
    kind: MemoryKind,
}

impl Buffer {
    pub(crate) fn new(
        agent: Agent,
        driver: Box<dyn DriverMemory>,
        kind: MemoryKind,
        len: usize,
    ) -> Self {
        Self(Arc::new(Shared {
            address: driver.address(),
            driver: Owned::new(agent, driver),
            len,
            kind,
        }))
    }

    /// Where the agent sees it.
    pub fn address(&self) -> DeviceAddress {
        self.0.address
    }

    /// Where the host sees it, unless it is device memory. This need not equal the address.
    pub fn as_ptr(&self) -> Option<NonNull<u8>> {
        self.0.driver.words().map(|words| NonNull::from(words).cast())
    }

    /// Its length.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether its length is 0.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// Its kind.
    pub fn kind(&self) -> MemoryKind {
        self.0.kind
    }

    /// The agent that it was allocated for.
    pub fn agent(&self) -> &Agent {
        self.0.driver.agent()
    }

    /// Copies a value, an array or a slice in.
    pub fn write<T: IntoBytes + Immutable + ?Sized>(
        &self,
        offset: usize,
        value: &T,
    ) -> Result<(), Error> {
        words::check(offset, size_of_val(value), self.len())?;
        self.0.driver.write(offset, value.as_bytes())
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
        words::check(offset, size_of_val(value), self.len())?;
        self.0.driver.read(offset, value.as_mut_bytes())
    }

    /// Copies all of `source`, which may be of any kind and any agent, in at `offset`.
    /// The bytes pass through the host.
    pub fn copy_from(&self, offset: usize, source: &Self) -> Result<(), Error> {
        const CHUNK: usize = 4 << 20;
        words::check(offset, source.len(), self.len())?;
        let mut staging = vec![0_u8; source.len().min(CHUNK)];
        for start in (0..source.len()).step_by(CHUNK) {
            let chunk = &mut staging[..CHUNK.min(source.len() - start)];
            source.read_into(start, chunk)?;
            self.write(offset + start, chunk)?;
        }
        Ok(())
    }
}
