//! The mappings of a process, from `/proc/PID/smaps`.

use std::io::{self, BufRead};
use std::ops::Range;

/// What is behind a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Backing {
    /// Memory with no file.
    Anonymous,
    /// An ordinary file, or shared memory.
    File,
    /// A buffer of the GPU's driver, in host or device memory. The driver serves reads of these,
    /// and refuses those of anything but memory.
    GpuBuffer,
    /// Any other device, such as the doorbells of `/dev/kfd`. A read could have effects.
    Device,
}

#[derive(Clone, Debug)]
pub(super) struct Mapping {
    pub(super) range: Range<u64>,
    pub(super) backing: Backing,
    pub(super) is_writable: bool,
}

impl Mapping {
    pub(super) fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Parses an entry's first line, such as `7f00-7f10 rw-s 0000 00:05 12 /dev/kfd`, and its flags.
    fn parse(title: &str, flags: &str) -> Option<Self> {
        let has_flag = |name| flags.split_whitespace().any(|flag| flag == name);
        let mut fields = title.split_whitespace();
        let (start, end) = fields.next()?.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let path = fields.nth(4).unwrap_or_default();
        let backing = if path.starts_with("/dev/dri/") {
            Backing::GpuBuffer
        } else if has_flag("io") || has_flag("pf") {
            Backing::Device
        } else if path.is_empty() || path.starts_with('[') {
            Backing::Anonymous
        } else {
            Backing::File
        };
        (!range.is_empty()).then_some(Self { range, backing, is_writable: has_flag("wr") })
    }
}

/// Returns the mappings in order of address, and with no overlap.
pub(super) fn parse(smaps: impl BufRead) -> io::Result<Vec<Mapping>> {
    let mut mappings: Vec<Mapping> = Vec::new();
    let mut title = String::new();
    for line in smaps.split(b'\n') {
        let line = line?;
        // An entry starts with its address and ends with its flags. Other lines start with a capital.
        if matches!(line.first(), Some(b'0'..=b'9' | b'a'..=b'f')) {
            title = String::from_utf8_lossy(&line).into_owned();
        } else if let Some(flags) = line.strip_prefix(b"VmFlags:")
            && let Some(mapping) = Mapping::parse(&title, &String::from_utf8_lossy(flags))
        {
            // A mapping that changes while the list is read can appear twice. The later entry holds.
            while mappings.pop_if(|earlier| earlier.range.end > mapping.range.start).is_some() {}
            mappings.push(mapping);
        }
    }
    Ok(mappings)
}
