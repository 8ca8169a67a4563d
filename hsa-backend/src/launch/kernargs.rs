//! Writing a kernel's arguments, from what was worked out when it was looked up.
//!
//! It gives the same bytes as a [`Layout`](kernarg::Layout), which goes through all of the metadata for each call.
//! That one is asked to explain a mismatch.

use aql_core::Axis::{X, Y, Z};
use aql_core::kernarg::{self, ArgKind, ArgSpec, LaunchArgs, WriteError};

use super::hidden::HiddenWriter;
use super::{Arg, LaunchError};
use crate::code_object::KernelInfo;

/// Keeps a corrupt code object from exhausting memory.
pub(super) const MAX_KERNARGS: u32 = 1 << 20;

/// The hidden arguments that a launch settles.
const DERIVED: [ArgKind; 14] = {
    use ArgKind::*;
    [
        HiddenBlockCount(X),
        HiddenBlockCount(Y),
        HiddenBlockCount(Z),
        HiddenGroupSize(X),
        HiddenGroupSize(Y),
        HiddenGroupSize(Z),
        HiddenRemainder(X),
        HiddenRemainder(Y),
        HiddenRemainder(Z),
        HiddenGlobalOffset(X),
        HiddenGlobalOffset(Y),
        HiddenGlobalOffset(Z),
        HiddenGridDims,
        HiddenDynamicLdsSize,
    ]
};

/// Where version 5 has all but the last of them, from the first. Most kernels have them all.
const USUAL_OFFSETS: [u32; 13] = [0, 4, 8, 12, 14, 16, 18, 20, 22, 40, 48, 56, 64];
const USUAL_BYTES: usize = 66;

#[derive(Debug)]
pub(crate) struct KernargWriter {
    /// The size of the segment.
    pub len: usize,
    pub align: usize,
    explicit: Box<[ArgSpec]>,
    /// Those of the explicit arguments that point to group memory.
    group: Box<[ArgSpec]>,
    pub hidden: HiddenWriter,
    /// The offset of each of [`DERIVED`], which is out of bounds if the kernel lacks it. There is a
    /// further set for each time that the metadata repeats a kind.
    derived: Vec<[u32; DERIVED.len()]>,
    /// Whether there is one set, and it follows [`USUAL_OFFSETS`].
    is_usual: bool,
    fixed_group_size: u32,
}

impl KernargWriter {
    pub(crate) fn new(info: &KernelInfo) -> Result<Self, LaunchError> {
        let size = info.needed_kernarg_size();
        if size.max(info.kernarg_align) > MAX_KERNARGS {
            return Err(LaunchError::KernargsTooLarge { size, align: info.kernarg_align });
        }
        let explicit = info.layout()?.explicit().copied();
        // Compilers cut the hidden block short.
        let fits =
            |spec: &ArgSpec| spec.offset.checked_add(spec.size).is_some_and(|end| end <= size);
        let all = info.args.iter().copied().filter(fits);
        let mut derived = Vec::new();
        for (place, kind) in DERIVED.into_iter().enumerate() {
            for (repeat, spec) in all.clone().filter(|spec| spec.kind == kind).enumerate() {
                derived.resize(derived.len().max(repeat + 1), [size; DERIVED.len()]);
                derived[repeat][place] = spec.offset;
            }
        }
        let is_usual = |set: &[u32]| {
            set.iter().zip(USUAL_OFFSETS).all(|(&at, usual)| at == set[0] + usual && at < size)
        };
        Ok(Self {
            is_usual: matches!(&derived[..], [only] if is_usual(only)),
            len: size as usize,
            align: info.kernarg_align.max(kernarg::MIN_ALIGNMENT).next_power_of_two() as usize,
            group: explicit
                .clone()
                .filter(|spec| spec.kind == ArgKind::DynamicSharedPointer)
                .collect(),
            explicit: explicit.collect(),
            hidden: HiddenWriter::new(info, all, size),
            derived,
            fixed_group_size: info.group_size,
        })
    }

    pub(crate) fn explicit_count(&self) -> usize {
        self.explicit.len()
    }

    #[inline]
    pub(super) fn write_args(
        &self,
        segment: &mut [u8],
        args: &[Arg<'_>],
        info: &KernelInfo,
    ) -> Result<(), LaunchError> {
        if self.try_write_args(segment, args) { Ok(()) } else { write_slowly(segment, args, info) }
    }

    /// Gives `false` unless they match, and are all of the usual kinds.
    #[inline(always)]
    pub(super) fn try_write_args(&self, segment: &mut [u8], args: &[Arg<'_>]) -> bool {
        for (index, (spec, arg)) in self.explicit.iter().zip(args).enumerate() {
            if arg.check(index).is_err() || !put(segment, spec, arg.lower()) {
                return false;
            }
        }
        args.len() == self.explicit.len()
    }

    /// Whether a launch's shape settles all of its kernargs but the explicit ones.
    #[inline]
    pub(super) fn is_plain(&self, supplied: &[(ArgKind, u64)]) -> bool {
        self.group.is_empty() && !self.hidden.has_work(supplied)
    }

    pub(super) fn write_packed(
        &self,
        segment: &mut [u8],
        packed: &[u8],
    ) -> Result<(), LaunchError> {
        let min = self.explicit.last().map_or(0, |last| (last.offset + last.size) as usize);
        if !(min..=self.len).contains(&packed.len()) {
            return Err(LaunchError::PackedSize { len: packed.len(), min, max: self.len });
        }
        segment[..packed.len()].copy_from_slice(packed);
        Ok(())
    }

    /// Replaces explicit argument `index`, or else changes nothing.
    pub(crate) fn patch(
        &self,
        segment: &mut [u8],
        index: usize,
        arg: Arg<'_>,
        info: &KernelInfo,
    ) -> Result<(), LaunchError> {
        arg.check(index)?;
        let spec = self.explicit.get(index).filter(|_| arg.group_memory().is_none());
        if spec.is_some_and(|spec| put(segment, spec, arg.lower())) {
            return Ok(());
        }
        Ok(info.layout()?.patch(segment, index, arg.lower())?)
    }

    /// The size of the group segment, given the sizes of the group memory arguments.
    #[inline]
    pub(crate) fn group_size(
        &self,
        launch: &LaunchArgs,
        sizes: impl Iterator<Item = u32>,
    ) -> Result<u32, WriteError> {
        let size = self.place_group_memory(launch, sizes, |_, _| {});
        u32::try_from(size).map_err(|_| WriteError::GroupSegmentOverflow { size })
    }

    /// Writes all that follows from the launch: hidden arguments, and the offsets of group memory.
    #[inline(always)]
    pub(crate) fn write_derived(
        &self,
        segment: &mut [u8],
        launch: &LaunchArgs,
        sizes: impl Iterator<Item = u32>,
    ) {
        self.place_group_memory(launch, sizes, |spec, offset| {
            put_bytes(segment, spec, &(offset as u32).to_le_bytes());
        });
        let values = derived_values(launch);
        for offsets in &self.derived {
            let block = segment
                .get_mut(offsets[0] as usize..)
                .and_then(<[u8]>::first_chunk_mut::<USUAL_BYTES>);
            // With constant offsets, all that is left of each argument is one store.
            if let Some(block) = block.filter(|_| self.is_usual) {
                put_derived(block, &USUAL_OFFSETS, &values);
                put_hidden::<13>(segment, offsets, &values);
            } else {
                put_derived(segment, offsets, &values);
            }
        }
    }

    /// Gives `place` the offset of each group memory argument, and returns where the last one ends.
    #[inline]
    fn place_group_memory(
        &self,
        launch: &LaunchArgs,
        sizes: impl Iterator<Item = u32>,
        mut place: impl FnMut(&ArgSpec, u64),
    ) -> u64 {
        let start = u64::from(self.fixed_group_size) + u64::from(launch.dynamic_group_size);
        self.group.iter().zip(sizes).fold(start, |end, (spec, size)| {
            let offset = end.next_multiple_of(spec.pointee_align.into());
            place(spec, offset);
            offset + u64::from(size)
        })
    }
}

/// Writes one of the usual arguments, or gives `false`. Group memory is written later.
#[inline(always)]
fn put(segment: &mut [u8], spec: &ArgSpec, arg: kernarg::Arg<'_>) -> bool {
    match (arg, spec.kind) {
        (kernarg::Arg::Bytes(bytes), ArgKind::ByValue) if bytes.len() == spec.size as usize => {
            // Most are words, for which a call of `memcpy` would cost the most.
            match bytes.len() {
                4 => put_bytes(segment, spec, &bytes[..4]),
                8 => put_bytes(segment, spec, &bytes[..8]),
                _ => put_bytes(segment, spec, bytes),
            }
        }
        (kernarg::Arg::Address(address), ArgKind::GlobalBuffer) => {
            put_bytes(segment, spec, &address.get().to_le_bytes());
        }
        (kernarg::Arg::GroupMemory(_), ArgKind::DynamicSharedPointer) => {}
        _ => return false,
    }
    true
}

/// Writes out `$then!(0 1 ...)` for the places of [`DERIVED`], so that each kind is a constant.
macro_rules! with_places {
    ($then:ident) => { $then!(0 1 2 3 4 5 6 7 8 9 10 11 12 13) };
}

#[inline(always)]
fn derived_values(launch: &LaunchArgs) -> [u64; DERIVED.len()] {
    macro_rules! values {
        ($($place:literal)*) => { [$(launch.hidden(DERIVED[$place]).unwrap_or(0)),*] };
    }
    with_places!(values)
}

#[inline(always)]
fn put_derived(segment: &mut [u8], offsets: &[u32], values: &[u64; DERIVED.len()]) {
    macro_rules! put {
        ($($place:literal)*) => {{ $(put_hidden::<$place>(segment, offsets, values);)* }};
    }
    with_places!(put);
}

#[inline(always)]
fn put_hidden<const PLACE: usize>(
    segment: &mut [u8],
    offsets: &[u32],
    values: &[u64; DERIVED.len()],
) {
    let size = const { DERIVED[PLACE].size().unwrap() as usize };
    let field = offsets.get(PLACE).and_then(|&at| segment.get_mut(at as usize..at as usize + size));
    if let Some(field) = field {
        field.copy_from_slice(&values[PLACE].to_le_bytes()[..size]);
    }
}

#[inline(always)]
fn put_bytes(segment: &mut [u8], spec: &ArgSpec, bytes: &[u8]) {
    let start = spec.offset as usize;
    segment[start..start + bytes.len()].copy_from_slice(bytes);
}

/// For arguments that do not match, and for rare kinds such as images.
#[cold]
fn write_slowly(
    segment: &mut [u8],
    args: &[Arg<'_>],
    info: &KernelInfo,
) -> Result<(), LaunchError> {
    args.iter().enumerate().try_for_each(|(index, arg)| arg.check(index))?;
    let no_grid = LaunchArgs::new(aql_core::Geometry::SINGLE);
    info.layout()?.write(segment, args.iter().map(|arg| arg.lower()), &no_grid)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use aql_core::Geometry;

    use super::*;

    #[test]
    fn every_hidden_argument_that_a_launch_settles_is_derived() {
        let launch = LaunchArgs::new(Geometry::SINGLE);
        for &kind in ArgKind::ALL {
            assert_eq!(DERIVED.contains(&kind), launch.hidden(kind).is_some(), "{kind}");
        }
    }
}
