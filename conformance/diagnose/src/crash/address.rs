//! Places the address of a fault against the buffers that a log mentions.

use std::fmt;
use std::ops::Range;

use super::allocations::Buffer;
use super::evidence::PAGE_SIZE;

/// HIP carves small buffers out of blocks of this size, so an overrun may get this far before it faults.
pub(super) const NEAR: u64 = 2 << 20;

/// A pointer among a kernel's arguments, or within one that is a struct.
#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub(super) index: u64,
    pub(super) pointer: u64,
    /// The allocation that it points into, if the log shows one.
    pub(super) buffer: Option<Buffer>,
    pub(super) is_in_struct: bool,
}

/// A row of ROCr's "Nearby memory map".
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub(super) range: Range<u64>,
    pub(super) kind: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Inside,
    After,
    Before,
}

/// Where an address lies, seen from `target`.
#[derive(Debug)]
pub(super) struct Placement<T> {
    pub(super) target: T,
    pub(super) side: Side,
    /// The bytes between the address and the nearer end. It is 0 inside.
    pub(super) distance: u64,
}

impl<T> Placement<T> {
    fn new(address: u64, range: &Range<u64>, target: T) -> Self {
        let (side, distance) = if address < range.start {
            (Side::Before, range.start - address)
        } else if address < range.end {
            (Side::Inside, 0)
        } else {
            (Side::After, address - range.end)
        };
        Self { target, side, distance }
    }

    pub(super) fn is_near(&self) -> bool {
        self.distance <= NEAR
    }

    fn relation(&self) -> String {
        match (self.side, self.distance) {
            (Side::Inside, _) => "inside".into(),
            (Side::After, 0) => "the first byte after".into(),
            (Side::After, distance) => format!("{distance:#x} bytes past the end of"),
            (Side::Before, distance) => format!("{distance:#x} bytes before"),
        }
    }
}

pub(super) fn nearest_argument(
    address: u64,
    arguments: &[Argument],
) -> Option<Placement<&Argument>> {
    let placements = arguments.iter().map(|argument| {
        // Of memory that HIP does not know, only the pointer's own page is certain.
        let page = argument.pointer - argument.pointer % PAGE_SIZE;
        let page = page..page.saturating_add(PAGE_SIZE);
        let range = argument.buffer.as_ref().map_or(&page, |buffer| &buffer.range);
        Placement::new(address, range, argument)
    });
    placements.min_by_key(|placement| (placement.distance, placement.side))
}

/// The block that holds the address, or else the nearest on each side of it, the lower first. One
/// that is far away is left out if the other is near.
pub(super) fn neighbours(address: u64, blocks: &[Block]) -> Vec<Placement<&Block>> {
    let nearest = |side| {
        let placements = blocks.iter().map(|block| Placement::new(address, &block.range, block));
        placements
            .filter(|placement| placement.side == side)
            .min_by_key(|placement| placement.distance)
    };
    if let Some(inside) = nearest(Side::Inside) {
        return vec![inside];
    }
    let sides = [Side::After, Side::Before].into_iter().filter_map(nearest);
    let (near, far): (Vec<_>, _) = sides.partition(Placement::is_near);
    if near.is_empty() { far } else { near }
}

impl fmt::Display for Placement<&Argument> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Argument { index, pointer, buffer, is_in_struct } = self.target;
        match buffer {
            Some(Buffer { range: Range { start, end }, .. }) => {
                let (relation, len) = (self.relation(), end.saturating_sub(*start));
                let buffer = format_args!("a buffer of {len} bytes at {start:#x}");
                if *is_in_struct {
                    write!(f, "{relation} {buffer}, to which argument {index} holds a pointer")
                } else {
                    write!(f, "{relation} argument {index}, {buffer}")
                }
            }
            None if *pointer == 0 => {
                write!(f, "just above argument {index}, which is a null pointer")
            }
            None => write!(
                f,
                "close to argument {index}, {pointer:#x}, which HIP does not know: it is plain host \
                 memory, or has been freed"
            ),
        }
    }
}

impl fmt::Display for Placement<&Block> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} the {} block at {:#x}",
            self.relation(),
            self.target.kind,
            self.target.range.start
        )
    }
}
