//! The writer.

use core::borrow::Borrow;

use super::{Arg, ArgKind, ArgSpec, LaunchArgs, LayoutError, QueueArgs, WriteError};
use crate::DeviceAddress;

/// A checked description of a kernel's arguments, which writes them into a buffer.
///
/// [`write`](Self::write) fills the whole segment. The other writers change part of one that is
/// already filled, so a launch can be recorded once and adjusted later. A writer that fails leaves
/// the buffer as it was, and none touches bytes beyond [`segment_size`](Self::segment_size).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout<'a> {
    specs: &'a [ArgSpec],
    explicit_count: usize,
    segment_size: u32,
    group_segment_fixed_size: u32,
}

impl<'a> Layout<'a> {
    /// Checks a kernel's `.args` against its `.kernarg_segment_size`.
    ///
    /// Hidden arguments that reach beyond the segment are left out, since compilers cut that block
    /// short.
    ///
    /// # Errors
    /// If the arguments overlap or are out of order, an explicit one is out of bounds, or a size or
    /// an alignment is impossible.
    pub fn new(
        specs: &'a [ArgSpec],
        segment_size: u32,
        group_segment_fixed_size: u32,
    ) -> Result<Self, LayoutError> {
        let (mut previous_end, mut fitting, mut explicit_count) = (0, 0, 0);
        for (index, spec) in specs.iter().enumerate() {
            let ArgSpec { offset, size, kind, pointee_align: alignment } = *spec;
            if u64::from(offset) < previous_end {
                return Err(LayoutError::Overlap { index, offset, previous_end });
            }
            if let Some(expected) = kind.size().filter(|&expected| expected != size) {
                return Err(LayoutError::Size { index, kind, size, expected });
            }
            if kind == ArgKind::DynamicSharedPointer && !alignment.is_power_of_two() {
                return Err(LayoutError::Alignment { index, alignment });
            }
            previous_end = spec.end();
            if spec.end() <= segment_size.into() {
                fitting += 1;
                explicit_count += usize::from(!kind.is_hidden());
            } else if !kind.is_hidden() {
                return Err(LayoutError::OutOfBounds { index, end: spec.end(), segment_size });
            }
        }
        Ok(Self {
            specs: specs.get(..fitting).unwrap_or(specs),
            explicit_count,
            segment_size,
            group_segment_fixed_size,
        })
    }

    /// The size of the kernarg segment in bytes.
    pub const fn segment_size(&self) -> u32 {
        self.segment_size
    }

    /// The arguments that the caller gives, in order.
    pub fn explicit(&self) -> impl Iterator<Item = &'a ArgSpec> + Clone + use<'a> {
        self.specs.iter().filter(|spec| !spec.kind.is_hidden())
    }

    /// Whether the segment has an argument of this kind.
    pub fn contains(&self, kind: ArgKind) -> bool {
        self.specs.iter().any(|spec| spec.kind == kind)
    }

    /// Whether [`write_queue`](Self::write_queue) has anything to write.
    pub fn needs_queue(&self) -> bool {
        self.specs.iter().any(|spec| QueueArgs::default().hidden(spec.kind).is_some())
    }

    /// Fills the segment at the start of `buffer`: explicit arguments from `args`, hidden ones from
    /// `launch`, and zeros in the rest.
    ///
    /// Returns the group segment size for the packet. That segment holds the kernel's fixed part,
    /// then the launch's dynamic part, then each [`Arg::GroupMemory`] at its alignment.
    ///
    /// # Errors
    /// If the buffer is too small, `args` do not match the kernel's in number, kind or size, or the
    /// group segment outgrows 32 bits.
    pub fn write<'v>(
        &self,
        buffer: &mut [u8],
        args: impl IntoIterator<Item: Borrow<Arg<'v>>, IntoIter: Clone>,
        launch: &LaunchArgs,
    ) -> Result<u32, WriteError> {
        let segment = self.segment(buffer)?;
        let args = args.into_iter().map(|arg| *arg.borrow());
        let group_segment_size = self.check(args.clone(), launch)?;

        segment.fill(0);
        let mut group = self.group_segment(launch);
        for (spec, arg) in self.explicit().zip(args) {
            match arg {
                Arg::Bytes(bytes) => put(segment, spec, bytes),
                Arg::Address(address) => put_integer(segment, spec, address.get()),
                Arg::GroupMemory(bytes) => put_integer(segment, spec, group.allocate(spec, bytes)),
            }
        }
        self.put_hidden(segment, |kind| launch.hidden(kind));
        Ok(group_segment_size)
    }

    /// Replaces explicit argument `index`.
    ///
    /// # Errors
    /// If the buffer is too small, there is no such argument, or `arg` does not match it. Group
    /// memory cannot be patched, because its size decides the packet and other arguments.
    pub fn patch(&self, buffer: &mut [u8], index: usize, arg: Arg<'_>) -> Result<(), WriteError> {
        let segment = self.segment(buffer)?;
        let spec = self
            .explicit()
            .nth(index)
            .ok_or(WriteError::NoSuchArgument { index, count: self.explicit_count })?;
        check_match(index, spec, &arg)?;
        match arg {
            Arg::Bytes(bytes) => put(segment, spec, bytes),
            Arg::Address(address) => put_integer(segment, spec, address.get()),
            Arg::GroupMemory(_) => return Err(WriteError::NotPatchable { index }),
        }
        Ok(())
    }

    /// Sets those hidden arguments that depend on the queue, if the kernel has any.
    ///
    /// # Errors
    /// If the buffer is too small.
    pub fn write_queue(&self, buffer: &mut [u8], queue: &QueueArgs) -> Result<(), WriteError> {
        self.put_hidden(self.segment(buffer)?, |kind| queue.hidden(kind));
        Ok(())
    }

    /// Sets the pointer to a [service](ArgKind::is_service), if the kernel has one.
    ///
    /// # Errors
    /// If the buffer is too small, or `service` is another kind of argument.
    pub fn write_service(
        &self,
        buffer: &mut [u8],
        service: ArgKind,
        address: DeviceAddress,
    ) -> Result<(), WriteError> {
        if !service.is_service() {
            return Err(WriteError::NotAService { kind: service });
        }
        self.put_hidden(self.segment(buffer)?, |kind| (kind == service).then_some(address.get()));
        Ok(())
    }

    fn segment<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b mut [u8], WriteError> {
        let error = WriteError::BufferTooSmall { needed: self.segment_size, given: buffer.len() };
        buffer.get_mut(..self.segment_size as usize).ok_or(error)
    }

    fn check<'v>(
        &self,
        args: impl Iterator<Item = Arg<'v>> + Clone,
        launch: &LaunchArgs,
    ) -> Result<u32, WriteError> {
        let given = args.clone().count();
        if given != self.explicit_count {
            return Err(WriteError::Count { expected: self.explicit_count, given });
        }
        let mut group = self.group_segment(launch);
        for (index, (spec, arg)) in self.explicit().zip(args).enumerate() {
            check_match(index, spec, &arg)?;
            if let Arg::GroupMemory(bytes) = arg {
                group.allocate(spec, bytes);
            }
        }
        u32::try_from(group.size).map_err(|_| WriteError::GroupSegmentOverflow { size: group.size })
    }

    fn group_segment(&self, launch: &LaunchArgs) -> GroupSegment {
        GroupSegment {
            size: u64::from(self.group_segment_fixed_size) + u64::from(launch.dynamic_group_size),
        }
    }

    fn put_hidden(&self, segment: &mut [u8], value_of: impl Fn(ArgKind) -> Option<u64>) {
        for spec in self.specs {
            if let Some(value) = value_of(spec.kind) {
                put_integer(segment, spec, value);
            }
        }
    }
}

struct GroupSegment {
    size: u64,
}

impl GroupSegment {
    /// Appends `bytes`, and returns their offset.
    fn allocate(&mut self, spec: &ArgSpec, bytes: u32) -> u64 {
        let offset =
            self.size.checked_next_multiple_of(spec.pointee_align.into()).unwrap_or(u64::MAX);
        self.size = offset.saturating_add(bytes.into());
        offset
    }
}

fn check_match(index: usize, spec: &ArgSpec, arg: &Arg<'_>) -> Result<(), WriteError> {
    match (arg, spec.kind) {
        (Arg::Bytes(bytes), ArgKind::ByValue) if bytes.len() != spec.size as usize => {
            Err(WriteError::Size { index, expected: spec.size, given: bytes.len() })
        }
        (Arg::Bytes(_), ArgKind::ByValue)
        | (Arg::GroupMemory(_), ArgKind::DynamicSharedPointer) => Ok(()),
        (Arg::Address(_), kind) if kind.is_explicit_pointer() => Ok(()),
        (_, expected) => Err(WriteError::Kind { index, expected, given: arg.description() }),
    }
}

/// Copies as many of `bytes` as the argument holds. [`Layout::new`] has checked that it fits.
fn put(segment: &mut [u8], spec: &ArgSpec, bytes: &[u8]) {
    if let Some(field) = segment.get_mut(spec.offset as usize..spec.end() as usize) {
        field.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
    }
}

fn put_integer(segment: &mut [u8], spec: &ArgSpec, value: u64) {
    put(segment, spec, &value.to_le_bytes());
}
