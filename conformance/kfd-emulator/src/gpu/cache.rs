//! The cache between kernels and coarse-grained host memory.
//!
//! It is as unhelpful as the specification allows: it never evicts, so only a system-scope acquire
//! brings the host's writes in, and only a system-scope release lets the kernels' writes out.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::allocation::{Allocation, PAGE_BYTES};
use crate::host::Span;

/// A copy of one page.
struct Line {
    allocation: Arc<Allocation>,
    bytes: [u8; PAGE_BYTES],
    dirty: [bool; PAGE_BYTES],
}

/// Lines by GPU address.
#[derive(Default)]
pub(super) struct Cache(BTreeMap<u64, Box<Line>>);

const CLEAN: [bool; PAGE_BYTES] = [false; PAGE_BYTES];

fn span(allocation: &Allocation, address: u64, len: usize) -> Span<'_> {
    allocation.span(address, len).expect("an allocation is made of whole pages")
}

/// The runs of bytes whose flag is `wanted`.
fn runs(flags: &[bool], wanted: bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    flags.chunk_by(PartialEq::eq).filter_map(move |run| {
        end += run.len();
        (run[0] == wanted).then(|| end - run.len()..end)
    })
}

impl Cache {
    /// The bytes must be within one page of `allocation`.
    pub(super) fn read(&mut self, allocation: &Arc<Allocation>, address: u64, bytes: &mut [u8]) {
        let (line, offset) = self.line(allocation, address);
        bytes.copy_from_slice(&line.bytes[offset..][..bytes.len()]);
    }

    /// The bytes must be within one page of `allocation`.
    pub(super) fn write(&mut self, allocation: &Arc<Allocation>, address: u64, bytes: &[u8]) {
        let (line, offset) = self.line(allocation, address);
        line.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        line.dirty[offset..][..bytes.len()].fill(true);
    }

    /// Puts over `bytes` what kernels have written there and not yet released. They must be within one page.
    pub(super) fn overlay(&self, address: u64, bytes: &mut [u8]) {
        let offset = address as usize % PAGE_BYTES;
        let Some(line) = self.0.get(&(address - offset as u64)) else { return };
        for run in runs(&line.dirty[offset..][..bytes.len()], true) {
            bytes[run.clone()].copy_from_slice(&line.bytes[offset..][run]);
        }
    }

    /// Forgets everything but what kernels have written and not yet released.
    pub(super) fn invalidate(&mut self) {
        self.0.retain(|_, line| line.dirty != CLEAN);
        for (page, line) in &mut self.0 {
            for run in runs(&line.dirty, false) {
                span(&line.allocation, page + run.start as u64, run.len())
                    .read(&mut line.bytes[run]);
            }
        }
    }

    pub(super) fn write_back(&mut self) {
        for (page, line) in self.0.iter_mut().filter(|(_, line)| line.dirty != CLEAN) {
            for run in runs(&line.dirty, true) {
                span(&line.allocation, page + run.start as u64, run.len()).write(&line.bytes[run]);
            }
            line.dirty = CLEAN;
        }
    }

    pub(super) fn discard(&mut self, addresses: &Range<u64>) {
        self.0.extract_if(addresses.clone(), |_, _| true).for_each(drop);
    }

    fn line(&mut self, allocation: &Arc<Allocation>, address: u64) -> (&mut Line, usize) {
        let offset = address as usize % PAGE_BYTES;
        let page = address - offset as u64;
        let line = self.0.entry(page).or_insert_with(|| {
            let allocation = Arc::clone(allocation);
            let mut line = Box::new(Line { allocation, bytes: [0; _], dirty: CLEAN });
            span(&line.allocation, page, PAGE_BYTES).read(&mut line.bytes);
            line
        });
        (line, offset)
    }
}
