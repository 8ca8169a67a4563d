//! Finds queues by the shape of their descriptors, without reading the process's large buffers.
//!
//! ROCr maps each descriptor by itself, between unmapped guard pages. The kernel may later merge a
//! neighbour of any size into that mapping, which leaves the descriptor near one end. So mappings
//! are searched from their ends inwards. A descriptor that has been enclosed on both sides is still
//! found, through its doorbell signal: ROCr takes those from one pool for all queues.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;
use std::ops::Range;

use aql_core::{AmdQueue, AmdSignal, SignalKind};
use zerocopy::FromBytes;

use super::address_space::{AddressSpace, PAGE_BYTES};
use super::mapping::{Backing, Mapping};
use super::ring::Ring;

const MAX_QUEUES: usize = 1024;
/// The most pages that each of the two searches reads: 256 MiB.
const MAX_PAGES: usize = 1 << 16;
/// How far a mapping is searched from each end.
const MAX_DEPTH_BYTES: u64 = 1 << 20;
/// A larger buffer of the driver holds data, and may be device memory, which is slow to read.
const MAX_GPU_BUFFER_BYTES: u64 = 64 << 10;
/// The size and alignment of the first block of ROCr 7's pool of signals.
const SIGNAL_BLOCK_BYTES: u64 = 2 << 20;

/// Every descriptor holds the offset of its read index, at this offset.
const MARKER_OFFSET: usize = offset_of!(AmdQueue, read_dispatch_id_field_base_byte_offset);
const MARKER: [u8; 4] = (offset_of!(AmdQueue, read_dispatch_id) as u32).to_le_bytes();

/// Returns the queues in the order of their creation.
pub(super) fn find_rings(space: &AddressSpace<'_>) -> Vec<Ring> {
    let mut mappings: Vec<_> = space.mappings().iter().filter(|it| is_searched(it)).collect();
    mappings.sort_by_key(|mapping| mapping.len());
    let mut rings = BTreeMap::new();
    search(space, from_the_ends(&mappings), descriptors_in, &mut rings);

    let blocks: BTreeSet<_> = rings.values().filter_map(|it| signal_block(space, it)).collect();
    let pages = blocks.into_iter().flat_map(|(start, end)| pages(start..end));
    search(space, pages, doorbell_owners_in, &mut rings);

    let mut rings: Vec<_> = rings.into_values().collect();
    rings.sort_by_key(|ring| ring.id);
    rings
}

/// Adds the queues among the `candidates` that each page gives, by address.
fn search(
    space: &AddressSpace<'_>,
    pages: impl Iterator<Item = u64>,
    candidates: fn(u64, &[u8]) -> Vec<u64>,
    rings: &mut BTreeMap<u64, Ring>,
) {
    for page in pages.take(MAX_PAGES) {
        let bytes = space.read_bytes(page, PAGE_BYTES).unwrap_or_default();
        for address in candidates(page, &bytes) {
            if rings.len() == MAX_QUEUES {
                return;
            }
            rings.extend(Ring::at(space, address).map(|ring| (address, ring)));
        }
    }
}

fn is_searched(mapping: &Mapping) -> bool {
    mapping.is_writable
        && match mapping.backing {
            Backing::Anonymous => true,
            Backing::GpuBuffer => mapping.len() <= MAX_GPU_BUFFER_BYTES,
            // The emulator maps a file for the driver. A descriptor takes a page, and doorbells more.
            Backing::File => mapping.len() == PAGE_BYTES,
            Backing::Device => false,
        }
}

fn pages(range: Range<u64>) -> impl Iterator<Item = u64> {
    range.step_by(PAGE_BYTES as usize)
}

/// The first and last page of every mapping, then the next ones. `mappings` are in order of size.
fn from_the_ends(mappings: &[&Mapping]) -> impl Iterator<Item = u64> {
    pages(0..MAX_DEPTH_BYTES).flat_map(|depth| {
        let exhausted = mappings.partition_point(|mapping| mapping.len() < 2 * depth + PAGE_BYTES);
        mappings[exhausted..].iter().flat_map(move |Mapping { range, .. }| {
            let (low, high) = (range.start + depth, range.end - depth - PAGE_BYTES);
            [low].into_iter().chain((high != low).then_some(high))
        })
    })
}

/// The start and end of the signals around a queue's doorbell.
fn signal_block(space: &AddressSpace<'_>, ring: &Ring) -> Option<(u64, u64)> {
    let doorbell = ring.doorbell.get();
    let Mapping { range, .. } = space.mapping_at(doorbell)?;
    let start = doorbell - doorbell % SIGNAL_BLOCK_BYTES;
    Some((start.max(range.start), start.saturating_add(SIGNAL_BLOCK_BYTES).min(range.end)))
}

fn descriptors_in(page: u64, bytes: &[u8]) -> Vec<u64> {
    (bytes.windows(size_of::<AmdQueue>()).enumerate())
        .step_by(align_of::<AmdQueue>())
        .filter(|(_, candidate)| candidate[MARKER_OFFSET..].starts_with(&MARKER))
        .map(|(offset, _)| page + offset as u64)
        .collect()
}

fn doorbell_owners_in(_page: u64, bytes: &[u8]) -> Vec<u64> {
    (bytes.chunks_exact(size_of::<AmdSignal>()))
        .filter_map(|bytes| AmdSignal::read_from_bytes(bytes).ok())
        .filter(|it| matches!(it.kind(), SignalKind::DOORBELL | SignalKind::LEGACY_DOORBELL))
        .map(|doorbell| doorbell.queue_ptr.get())
        .collect()
}
