//! Finds queues by the shape of their descriptors.
//!
//! ROCr gives each descriptor a small mapping of its own. So the smallest mappings are searched
//! first, up to a limit, and the time does not grow with the size of the process's buffers.

use std::mem::offset_of;

use aql_core::AmdQueue;

use super::address_space::{AddressSpace, PAGE_BYTES};
use super::mapping::{Backing, Mapping};
use super::ring::Ring;

const MAX_QUEUES: usize = 1024;
/// The most pages that one search reads: 128 MiB.
const MAX_PAGES: usize = 1 << 15;
/// A larger mapping of a file or of the driver holds data, and may be device memory, which is slow.
const MAX_SHARED_BYTES: u64 = 64 << 10;

/// Every descriptor holds the offset of its read index, at this offset.
const MARKER_OFFSET: usize = offset_of!(AmdQueue, read_dispatch_id_field_base_byte_offset);
const MARKER: [u8; 4] = (offset_of!(AmdQueue, read_dispatch_id) as u32).to_le_bytes();

/// Returns the queues in the order of their creation.
pub(super) fn find_rings(space: &AddressSpace<'_>) -> Vec<Ring> {
    // Reading the program's own memory can swap it in, or move it off the GPU, so that comes last.
    let mut rings = search(space, |mapping| mapping.is_dont_fork);
    if rings.is_empty() {
        rings = search(space, |mapping| !mapping.is_dont_fork);
    }
    rings.sort_by_key(|ring| ring.id);
    rings
}

fn search(space: &AddressSpace<'_>, is_chosen: fn(&Mapping) -> bool) -> Vec<Ring> {
    let mut mappings: Vec<_> = space.mappings().iter().collect();
    mappings.retain(|mapping| is_chosen(mapping) && may_hold_descriptor(mapping));
    mappings.sort_by_key(|mapping| mapping.len());
    (mappings.into_iter())
        .flat_map(|mapping| mapping.range.clone().step_by(PAGE_BYTES as usize))
        .take(MAX_PAGES)
        .flat_map(|page| rings_in_page(space, page))
        .take(MAX_QUEUES)
        .collect()
}

fn may_hold_descriptor(mapping: &Mapping) -> bool {
    mapping.is_writable
        && match mapping.backing {
            Backing::Anonymous => true,
            Backing::File | Backing::GpuBuffer => mapping.len() <= MAX_SHARED_BYTES,
            Backing::Device => false,
        }
}

fn rings_in_page(space: &AddressSpace<'_>, page: u64) -> Vec<Ring> {
    let bytes = space.read_bytes(page, PAGE_BYTES).unwrap_or_default();
    (bytes.windows(size_of::<AmdQueue>()).enumerate())
        .step_by(align_of::<AmdQueue>())
        .filter(|(_, candidate)| candidate[MARKER_OFFSET..].starts_with(&MARKER))
        .filter_map(|(offset, _)| Ring::at(space, page + offset as u64))
        .collect()
}
