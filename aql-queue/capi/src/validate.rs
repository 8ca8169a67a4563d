//! Checking packets against an agent, and putting them and statuses into words.

use core::ffi::c_char;
use core::fmt::{self, Write};
use core::mem::MaybeUninit;

use aql_core::{AgentLimits, Dialect, GfxTarget, Packet, Status};

use crate::packet::aql_packet_t;
use crate::pointer::{checked, output, read};
use crate::status::*;

/// gfx8 and earlier, which run PM4 commands placed directly in a slot.
pub const AQL_DIALECT_GFX8: u32 = 0;
/// gfx9 to gfx12.0.
pub const AQL_DIALECT_GFX9: u32 = 1;
/// gfx12.5 and later, where vendor format 3 is the extended dispatch.
pub const AQL_DIALECT_GFX12_5: u32 = 2;
/// AMD's NPUs, and any agent to which AMD's vendor formats mean nothing.
pub const AQL_DIALECT_NPU: u32 = 3;

/// In the order of their numbers.
const DIALECTS: [Dialect; 4] = [Dialect::Gfx8, Dialect::Gfx9, Dialect::Gfx12_5, Dialect::Npu];

/// What an agent can run. Start from `aql_limits_init`, and change the fields that differ.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_limits_t {
    /// The most work-items in a grid. More is only a warning.
    pub grid_max_size: u64,
    /// The most work-items along each axis of a grid.
    pub grid_max_dim: [u32; 3],
    /// The most workgroups along each axis.
    pub workgroup_max_count: [u32; 3],
    /// The most work-items in a workgroup.
    pub workgroup_max_size: u32,
    /// The most bytes of group memory for a workgroup.
    pub group_segment_max_size: u32,
    /// The most bytes of private memory for a work-item.
    pub private_segment_max_size: u32,
    /// An `AQL_DIALECT_`: how vendor packets are read.
    pub dialect: u32,
    /// The most work-items along each axis of a workgroup.
    pub workgroup_max_dim: [u16; 3],
    /// Whether it runs kernel dispatches.
    pub kernel_dispatch: bool,
    /// Whether it runs agent dispatches.
    pub agent_dispatch: bool,
    /// Whether it runs barrier-value packets.
    pub barrier_value: bool,
    /// Whether it runs PM4.
    pub pm4: bool,
    /// Whether it runs extended dispatches.
    pub extended_dispatch: bool,
}

/// Converts both ways between the two forms of the limits, whose fields have the same names.
macro_rules! convert_limits {
    ($($field:ident),*) => {
        impl aql_limits_t {
            fn new(limits: &AgentLimits) -> Result<Self> {
                let known = (0..).zip(DIALECTS).find(|&(_, dialect)| dialect == limits.dialect);
                let (dialect, _) = known.ok_or(AQL_STATUS_NOT_SUPPORTED)?;
                Ok(Self { dialect, $($field: limits.$field),* })
            }

            pub(crate) fn to_rust(self) -> Result<AgentLimits> {
                let mut limits = AgentLimits::DEFAULT;
                limits.dialect = *DIALECTS.get(self.dialect as usize).ok_or(AQL_STATUS_INVALID_ARGUMENT)?;
                $(limits.$field = self.$field;)*
                Ok(limits)
            }
        }
    };
}

convert_limits! {
    grid_max_size, grid_max_dim, workgroup_max_count, workgroup_max_size, group_segment_max_size,
    private_segment_max_size, workgroup_max_dim, kernel_dispatch, agent_dispatch, barrier_value, pm4,
    extended_dispatch
}

/// Gives the limits of a typical ROCm GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_limits_init(limits: *mut aql_limits_t) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers.
        unsafe { output(limits) }?.write(aql_limits_t::new(&AgentLimits::DEFAULT)?);
        Ok(())
    })
}

/// Gives the usual limits of a GPU model, or `AQL_STATUS_INVALID_ISA`. gfx90a is 9, 0 and 10.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_limits_init_gfx(
    limits: *mut aql_limits_t,
    major: u8,
    minor: u8,
    stepping: u8,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers.
        let limits = unsafe { output(limits) }?;
        let target = GfxTarget::new(major, minor, stepping).ok_or(AQL_STATUS_INVALID_ISA)?;
        limits.write(aql_limits_t::new(&AgentLimits::for_target(target))?);
        Ok(())
    })
}

/// What is wrong with a packet.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_verdict_t {
    /// The status with which the agent would stop its queue, or `AQL_STATUS_SUCCESS`.
    pub fault: aql_status_t,
    /// How many things would make the agent refuse the packet, or run it wrongly.
    pub errors: u32,
    /// How many things are only odd.
    pub warnings: u32,
}

/// Checks a packet against an agent's limits. The call succeeds whatever the verdict is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_packet_validate(
    packet: *const aql_packet_t,
    limits: *const aql_limits_t,
    verdict: *mut aql_verdict_t,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers. Any 64 bytes are a packet.
        let (packet, limits, verdict) =
            unsafe { (read(packet.cast::<Packet>())?, read(limits)?.to_rust()?, output(verdict)?) };
        let findings = packet.decode(limits.dialect).validate(&limits);
        let fault = findings.iter().find_map(|finding| finding.status()).unwrap_or(Status::SUCCESS);
        let errors = findings.errors().count() as u32;
        verdict.write(aql_verdict_t {
            fault: fault.get(),
            errors,
            warnings: findings.len() as u32 - errors,
        });
        Ok(())
    })
}

/// Describes a packet in one line, and each thing that is wrong with it in another.
///
/// The text ends with a zero. If that needs more than `capacity` bytes, it is cut short and the
/// result is `AQL_ERROR_TRUNCATED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_packet_explain(
    packet: *const aql_packet_t,
    limits: *const aql_limits_t,
    text: *mut c_char,
    capacity: usize,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers. Any 64 bytes are a packet.
        let (packet, limits, text) = unsafe {
            (read(packet.cast::<Packet>())?, read(limits)?.to_rust()?, Text::new(text, capacity)?)
        };
        let decoded = packet.decode(limits.dialect);
        text.fill(|text| {
            write!(text, "{decoded}")?;
            let findings = decoded.validate(&limits);
            findings
                .iter()
                .try_for_each(|finding| write!(text, "\n{}: {finding}", finding.severity()))
        })
    })
}

/// Gives a status's name and meaning. The text ends as that of `aql_packet_explain` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_status_explain(
    status: aql_status_t,
    text: *mut c_char,
    capacity: usize,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers.
        unsafe { Text::new(text, capacity) }?.fill(|text| match own_explanation(status) {
            Some(explanation) => text.write_str(explanation),
            None => write!(text, "{}", Status::new(status)),
        })
    })
}

/// The unwritten part of a buffer for a C string.
struct Text<'a>(&'a mut [MaybeUninit<u8>]);

impl Text<'_> {
    /// # Safety
    ///
    /// A pointer that is not null must point to `capacity` bytes that nothing else uses.
    unsafe fn new(start: *mut c_char, capacity: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(unsafe {
            core::slice::from_raw_parts_mut(checked(start)?.cast().as_ptr(), capacity)
        }))
    }

    fn fill(mut self, write: impl FnOnce(&mut Self) -> fmt::Result) -> Result {
        let written = write(&mut self);
        self.0.first_mut().ok_or(AQL_ERROR_TRUNCATED)?.write(0);
        written.or(Err(AQL_ERROR_TRUNCATED))
    }
}

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            // The last byte is kept for the zero.
            if self.0.len() < 2 {
                return Err(fmt::Error);
            }
            self.0.split_off_first_mut().ok_or(fmt::Error)?.write(byte);
        }
        Ok(())
    }
}
