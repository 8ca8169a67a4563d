//! The ways in which a log shows that something went wrong.

use super::evidence::Evidence;

/// Something that shows that all is not well. The more telling ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Symptom {
    QueueStopped,
    MemoryFault,
    /// The emulator saw a kernel go wrong.
    KernelFault,
    /// A framework passed on HIP's error, which has no details.
    IllegalAccess,
    MemoryInUse,
    Ecc,
    HardwareException,
    Stalled,
    /// HIP printed a queue's state, as it does only after an error.
    Dumped,
    CoreDumped,
    InvalidPacket,
    LaunchRefused,
    NoCodeForGpu,
    DriverPageFault,
    RingTimeout,
    SchedulerHang,
    PreemptionFailed,
    Reset,
    Recovered,
}

impl Symptom {
    /// What happened, unless a more telling symptom says it.
    pub(super) fn describe(self, evidence: &Evidence) -> Option<String> {
        let queue = evidence
            .ring
            .or(evidence.queue)
            .map_or("a queue".into(), |address| format!("queue {address:#x}"));
        let at =
            evidence.fault_address().map(|address| format!(" at {address:#x}")).unwrap_or_default();
        let reason =
            evidence.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let is_first = evidence.symptoms.first() == Some(&self);
        Some(match self {
            Self::QueueStopped => match evidence.status {
                Some(status) => format!("The GPU stopped {queue} with {status}."),
                None => {
                    format!("The GPU stopped {queue}, with a status that the log does not show.")
                }
            },
            Self::MemoryFault if !is_first && at.is_empty() => return None,
            Self::MemoryFault => format!("There was a memory fault{at}{reason}."),
            Self::KernelFault if is_first => "A kernel stopped its queue.".into(),
            Self::IllegalAccess if is_first => {
                "HIP reported an illegal memory access, with no details.".into()
            }
            Self::MemoryInUse => format!("Memory{at} was freed while the GPU still used it."),
            Self::Ecc => {
                format!("The GPU's memory had an ECC error{at}, which is a fault of the hardware.")
            }
            Self::HardwareException => {
                "The GPU hung or was reset, which ends the work of every process on it.".into()
            }
            Self::Stalled => "HIP saw that a queue had stalled.".into(),
            Self::Dumped if is_first => format!(
                "HIP dumped {queue} after an error or a hang, but the log has no status for it."
            ),
            Self::CoreDumped if is_first => {
                "ROCr wrote a GPU core dump, as it does after a fault or a trap.".into()
            }
            Self::InvalidPacket if is_first => format!("An invalid packet went to {queue}."),
            Self::LaunchRefused => {
                format!("HIP refused a launch{reason}, so its kernel never ran.")
            }
            Self::NoCodeForGpu => format!(
                "The program, or a library that it uses, has no code for {}.",
                evidence.missing_target.as_deref().unwrap_or("this GPU")
            ),
            Self::DriverPageFault => format!("The driver logged a page fault{at}."),
            Self::RingTimeout => {
                "Work on one of the driver's own rings did not finish in time.".into()
            }
            Self::SchedulerHang => {
                "The GPU's scheduler firmware (MES) stopped answering the driver.".into()
            }
            Self::PreemptionFailed => "The driver could not preempt a queue.".into(),
            Self::Reset if !evidence.has(Self::Recovered) => {
                "The driver began to reset the GPU.".into()
            }
            Self::Recovered => "The driver reset the GPU.".into(),
            Self::KernelFault
            | Self::IllegalAccess
            | Self::Dumped
            | Self::CoreDumped
            | Self::InvalidPacket
            | Self::Reset => return None,
        })
    }
}
