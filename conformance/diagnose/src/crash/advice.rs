//! What to try next.

use aql_core::Status;

use super::Blame;
use super::evidence::{Client, Evidence};
use super::suspects::Suspects;
use super::symptom::Symptom;

pub(super) fn next_steps(
    evidence: &Evidence,
    blame: Blame,
    suspects: &Suspects<'_>,
    has_packet: bool,
) -> Vec<String> {
    let mut steps: Vec<String> = remedy(evidence, blame).map(Into::into).into_iter().collect();
    let is_about_a_launch = match blame {
        Blame::Kernel | Blame::Packet => true,
        Blame::Fetcher => false,
        Blame::Unknown => {
            evidence.symptoms.first().is_some_and(|&first| first < Symptom::DriverPageFault)
        }
    };
    let lacks_arguments = evidence.fault_address().is_some() && suspects.launches.is_empty();
    let is_vague = suspects.kernel.is_none() || !has_packet || lacks_arguments;
    if is_about_a_launch
        && is_vague
        && !evidence.has(Symptom::LaunchRefused)
        && !evidence.has(Symptom::Ecc)
    {
        let is_log_full =
            suspects.launches.iter().any(|it| it.packet().is_some() && it.has_logged_arguments());
        steps.push(String::from(if is_log_full {
            "To single out the kernel, run again with AMD_SERIALIZE_KERNEL=3 as well."
        } else {
            "To get the packet, the kernel and its arguments, run again with AMD_LOG_LEVEL=5 and AMD_SERIALIZE_KERNEL=3, and pass both standard output and standard error."
        }));
    }
    let is_fault =
        evidence.status == Some(Status::MEMORY_FAULT) || evidence.has(Symptom::MemoryFault);
    // If ROCr has given a reason, it has already printed all that it knows.
    if is_fault && evidence.fault_address().is_none() && evidence.reason.is_none() {
        steps.push("To get the address, run again with HIP_SKIP_ABORT_ON_GPU_ERROR=0.".into());
    }
    if let Some(file) = &evidence.core_dump {
        steps.push(format!("rocgdb can open the GPU core dump, {file}."));
    }
    steps
}

fn remedy(evidence: &Evidence, blame: Blame) -> Option<&'static str> {
    use Symptom::*;
    let has_any = |symptoms: &[Symptom]| symptoms.iter().any(|&symptom| evidence.has(symptom));
    Some(match (blame, evidence.status) {
        _ if evidence.has(Ecc) => "Look at the GPU's error counts with amd-smi metric --ecc.",
        _ if evidence.has(NoCodeForGpu) => {
            "Build the program for this GPU; aql kernels --targets lists what it is built for."
        }
        _ if evidence.has(LaunchRefused) => {
            "Correct the launch's sizes, and check hipGetLastError after each launch."
        }
        _ if evidence.has(MemoryInUse) => {
            "Wait for the work that uses the memory before it is freed."
        }
        _ if evidence.client == Some(Client::CopyEngine) => {
            "Check the addresses and sizes of asynchronous copies, and that their buffers outlive them."
        }
        (Blame::Fetcher, _) => {
            "Check that no queue, signal or code was freed while in use. If the program only calls HIP, try another version of the driver and its firmware."
        }
        (_, Some(Status::INVALID_ALLOCATION)) => {
            "Use less group memory (__shared__), static and dynamic together."
        }
        (_, Some(Status::INVALID_ISA | Status::OUT_OF_REGISTERS)) => {
            "Use a smaller workgroup, or compile the kernel with __launch_bounds__."
        }
        (_, Some(Status::OUT_OF_RESOURCES)) => {
            "Leave more device memory free, or give the kernel less private memory (stack and spills)."
        }
        (Blame::Packet, _) => "Correct the code that sets up this launch.",
        (_, Some(Status::EXCEPTION)) => {
            "Look for a failed assert or a call of abort in the kernel; rocgdb stops on the line that trapped."
        }
        (_, Some(Status::ILLEGAL_INSTRUCTION)) => {
            "Check that the code is built for this GPU, and that HSA_OVERRIDE_GFX_VERSION does not name another."
        }
        (_, Some(Status::MEMORY_APERTURE_VIOLATION)) => {
            "Look for a wild address in the kernel: an uninitialised pointer, an index that overflows, or an overrun of its stack."
        }
        (Blame::Kernel, _) => {
            "Check the kernel's indices against the sizes of its buffers, and that none is freed early; rocgdb with \"set amdgpu precise-memory on\" stops on the access."
        }
        _ if has_any(&[MemoryFault, IllegalAccess, HardwareException])
            && !evidence.has(DriverPageFault) =>
        {
            "Pass the output of dmesg too: the driver says there which part of the GPU failed."
        }
        _ if has_any(&[RingTimeout, SchedulerHang, PreemptionFailed, Reset, Recovered]) => {
            "Look for a kernel that never ends. If there is none, try another version of the driver and its firmware."
        }
        _ if evidence.has(DriverPageFault) => {
            "Pass the program's own log too, made with AMD_LOG_LEVEL=5."
        }
        _ => return None,
    })
}
