//! The hidden arguments that are written last: those that come from the queue, and the user's own.

use std::ffi::CString;
use std::sync::Arc;

use aql_core::DeviceAddress;
use aql_core::kernarg::{ArgKind, ArgSpec, Layout, QueueArgs};

use super::LaunchError;
use crate::code_object::KernelInfo;
use crate::services::PrintfBuffer;

/// The services that some launches want of a queue.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    pub hostcall: bool,
    pub heap: bool,
    /// The formats of each code object that has buffered `printf`.
    pub printf: Vec<Arc<[CString]>>,
}

/// What a queue gives for those [`Needs`]. What it lacks is null.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Environment {
    pub queue: QueueArgs,
    pub hostcall: DeviceAddress,
    pub heap: DeviceAddress,
    pub printf: Vec<Arc<PrintfBuffer>>,
}

/// Where one kernel has such arguments. All of them lie within its segment.
#[derive(Debug)]
pub(crate) struct HiddenWriter {
    all: Box<[ArgSpec]>,
    of_queue: Box<[ArgSpec]>,
    services: Box<[ArgSpec]>,
    formats: Arc<[CString]>,
}

impl HiddenWriter {
    pub(super) fn new(info: &KernelInfo, args: impl Iterator<Item = ArgSpec>, size: u32) -> Self {
        let all: Box<[_]> = args.filter(|spec| spec.kind.is_hidden()).collect();
        let is_of_queue =
            |&spec: &ArgSpec| Layout::new(&[spec], size, 0).is_ok_and(|one| one.needs_queue());
        let is_served = |spec: &ArgSpec| match spec.kind {
            ArgKind::HiddenHostcallBuffer | ArgKind::HiddenHeapV1 => true,
            ArgKind::HiddenPrintfBuffer => !info.printf_formats.is_empty(),
            _ => false,
        };
        Self {
            of_queue: all.iter().copied().filter(is_of_queue).collect(),
            services: all.iter().copied().filter(is_served).collect(),
            formats: Arc::clone(&info.printf_formats),
            all,
        }
    }

    /// Whether there is anything to [`write`](Self::write).
    #[inline]
    pub(crate) fn has_work(&self, supplied: &[(ArgKind, u64)]) -> bool {
        self.of_queue.len() | self.services.len() | supplied.len() != 0
    }

    /// Adds the services of a launch, but for those that it brings itself.
    pub(crate) fn add_needs(&self, segment: &[u8], supplied: &[(ArgKind, u64)], needs: &mut Needs) {
        let is_supplied = |spec: &ArgSpec| supplied.iter().any(|(kind, _)| *kind == spec.kind);
        for spec in self.services.iter().filter(|spec| is_null(segment, spec) && !is_supplied(spec))
        {
            match spec.kind {
                ArgKind::HiddenHostcallBuffer => needs.hostcall = true,
                ArgKind::HiddenHeapV1 => needs.heap = true,
                _ if needs.printf.iter().any(|known| Arc::ptr_eq(known, &self.formats)) => {}
                _ => needs.printf.push(Arc::clone(&self.formats)),
            }
        }
    }

    /// A service that packed arguments already point to stays as it is.
    pub(crate) fn write(
        &self,
        segment: &mut [u8],
        environment: &Environment,
        supplied: &[(ArgKind, u64)],
    ) -> Result<(), LaunchError> {
        Layout::new(&self.of_queue, segment.len() as u32, 0)?
            .write_queue(segment, &environment.queue)?;
        for spec in &self.services {
            let address = match spec.kind {
                _ if !is_null(segment, spec) => continue,
                ArgKind::HiddenHostcallBuffer => environment.hostcall,
                ArgKind::HiddenHeapV1 => environment.heap,
                _ => (environment.printf.iter().find(|buffer| buffer.is_for(&self.formats)))
                    .map_or(DeviceAddress::NULL, |buffer| buffer.address()),
            };
            put(segment, spec, address.get());
        }
        for &(kind, value) in supplied {
            self.all
                .iter()
                .filter(|spec| spec.kind == kind)
                .for_each(|spec| put(segment, spec, value));
        }
        Ok(())
    }
}

/// Refuses what cannot be supplied.
pub(super) fn check(&(kind, value): &(ArgKind, u64)) -> Result<(), LaunchError> {
    let fits = |size: u32| value.unbounded_shr(8 * size) == 0;
    let is_valid = kind.is_hidden() && kind.size().is_some_and(fits);
    if is_valid { Ok(()) } else { Err(LaunchError::Hidden { kind, value }) }
}

fn is_null(segment: &[u8], spec: &ArgSpec) -> bool {
    segment[spec.offset as usize..][..spec.size as usize].iter().all(|&byte| byte == 0)
}

fn put(segment: &mut [u8], spec: &ArgSpec, value: u64) {
    let field = &mut segment[spec.offset as usize..][..spec.size as usize];
    field.iter_mut().zip(value.to_le_bytes()).for_each(|(to, byte)| *to = byte);
}
