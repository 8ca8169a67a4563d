//! The errors that ROCr, ROCclr and the emulator print.

use aql_core::Status;

use super::{Form, Match, Message, detail, indices, report};
use crate::crash::address::Block;
use crate::crash::evidence::{Evidence, Slot};
use crate::crash::symptom::Symptom;
use crate::crash::text::Text;

pub(super) const FORMS: &[Form] = &[
    // ROCclr.
    Form::new("callback: queue", callback).wrapped_until("code:"),
    Form::new("aborting with", aborting).inner().wrapped_until("code:"),
    Form::new("memory fault error", memory_fault_error),
    Form::new("hw exception error", |_| report(Symptom::HardwareException)),
    Form::new("gpu index:", |line| {
        detail(Evidence { kernel: named_kernel(line.after), ..Evidence::default() })
    }),
    Form::new("gpu stall detected", |_| report(Symptom::Stalled)),
    Form::new("illegal memory access was encountered", illegal_access),
    // ROCclr's dump of a queue.
    Form::new("kernel name: ", |line| {
        report(Evidence { kernel: line.after.until(" vgpu=").quote(), ..Evidence::default() })
    }),
    Form::new("vgpu=0x", dump_heading),
    Form::new("vgpu(0x", dump_remark),
    Form::new("gpu hang analysis", hang_analysis),
    Form::new("swq=", queue_addresses),
    Form::new("rptr=", queue_indices),
    // ROCr.
    Form::new("memory access fault by gpu", memory_access_fault).wrapped_until("reason"),
    Form::new("memory critical error by agent", memory_in_use).wrapped_until("reason"),
    Form::new("hw exception by gpu", hardware_exception).wrapped_until("reason"),
    Form::new("inactivated due to async error", inactivated).wrapped_until("hsa_status_"),
    Form::new("queue error", |line| stopped(status_name(line.after)?, Evidence::default())),
    Form::new("gpu core dump created:", |line| {
        detail(Evidence { core_dump: line.after.quote(), ..Symptom::CoreDumped.into() })
    }),
    Form::new(", system", |line| block(line, "system")),
    Form::new(", vram", |line| block(line, "VRAM")),
    Form::new(", scratch", |line| block(line, "scratch")),
    Form::new(", non-hsa", |line| block(line, "non-HSA")),
    // LLVM's OpenMP runtime, and the emulator.
    Form::new("received error in queue", |line| {
        stopped(
            status_name(line.after)?,
            Evidence { queue: line.after.number(), ..Evidence::default() },
        )
    }),
    Form::new("kfd-emulator: ", emulator),
];

fn stopped(status: Status, evidence: Evidence) -> Option<Message> {
    report(Evidence { status: Some(status), symptoms: [Symptom::QueueStopped].into(), ..evidence })
}

/// `HSA_STATUS_ERROR_EXCEPTION`.
fn status_name(text: Text<'_>) -> Option<Status> {
    const CODES: [std::ops::Range<u32>; 2] = [40..64, 0x1000..0x1040];
    let name = text.after("hsa_status_error")?.word().0;
    let name = if name.is_empty() { "error" } else { name.trim_start_matches('_') };
    let mut statuses = CODES.into_iter().flatten().map(Status::new);
    statuses.find(|status| status.name().is_some_and(|own| own.eq_ignore_ascii_case(name)))
}

/// The status by its name, or by its number, which a cut may have shortened.
fn status(text: Text<'_>) -> Option<Status> {
    let code = || text.number_after("code:").or_else(|| text.number_after("status:"));
    status_name(text).or_else(|| Some(Status::new(code()?.try_into().ok()?)))
}

/// `Callback: Queue 0x7f3a20000000 aborting with error : ...`.
fn callback(Match { after, .. }: Match<'_>) -> Option<Message> {
    after.has("abort").then_some(())?;
    report(Evidence {
        ring: after.until("abort").number(),
        status: status(after),
        free_mib: after.number_after("free mem :"),
        kernel: after.after("gpu index:").and_then(named_kernel),
        ..Symptom::QueueStopped.into()
    })
}

/// `Device::callbackQueue aborting with status: 0x100f`, from before ROCclr named the queue.
fn aborting(Match { before, after }: Match<'_>) -> Option<Message> {
    let is_rocm = before.has("queue") || after.has("hsa_status_error");
    (is_rocm && !before.has("callback: queue")).then_some(())?;
    stopped(
        status(after)?,
        Evidence { free_mib: after.number_after("free mem :"), ..Evidence::default() },
    )
}

/// `Queue at 0x7f3a5bf00000 inactivated due to async error:`, with the status on the next line.
fn inactivated(Match { before, after }: Match<'_>) -> Option<Message> {
    let queue = before.number_after("queue at");
    report(Evidence { queue, status: status_name(after), ..Symptom::QueueStopped.into() })
}

/// `[host: node-a, GPU index: 0, kernel: scale(float*)]`.
fn named_kernel(text: Text<'_>) -> Option<String> {
    let name = text.after("kernel:")?.0;
    let name = name.rsplit_once(']').map_or(name, |(name, _)| name);
    // HIP writes `<unknown>` or `<not identified>`.
    Text(name).quote().filter(|name| !name.starts_with('<'))
}

fn memory_fault_error(Match { after, .. }: Match<'_>) -> Option<Message> {
    report(Evidence { address: after.number_after("addr:"), ..Symptom::MemoryFault.into() })
}

/// Frameworks use the same words for CUDA's error.
fn illegal_access(Match { before, .. }: Match<'_>) -> Option<Message> {
    (before.has("hip") || before.has("rocm")).then_some(())?;
    report(Symptom::IllegalAccess)
}

fn dump_heading(Match { after, .. }: Match<'_>) -> Option<Message> {
    report(Evidence {
        queue: after.number_after("swq="),
        ring: after.number_after("hwq="),
        ..Symptom::Dumped.into()
    })
}

fn hang_analysis(Match { before, after }: Match<'_>) -> Option<Message> {
    // The phrase must stand as a banner. One that names its VGPU is left to `dump_remark`.
    (before.has("***") && !after.has("vgpu(") || before.0.is_empty() && after.0.is_empty())
        .then_some(())?;
    report(Symptom::Dumped)
}

/// `VGPU(0x55d0c41a2b40) Queue(0x7f3a5bf00000)`, and what HIP found in that queue.
fn dump_remark(Match { before, after }: Match<'_>) -> Option<Message> {
    let slot = if after.has("is idle") {
        Some(Slot::Idle)
    } else if after.has("the hang aql packet") {
        Some(Slot::Invalid)
    } else if after.has("a barrier packet") {
        Some(Slot::Barrier)
    } else {
        after.number_after("(amd_format=").map(|format| Slot::Vendor { format })
    };
    let is_dump =
        before.has("hang analysis") || after.has("hang analysis") || after.has("find kernel");
    (is_dump || slot.is_some()).then_some(())?;
    report(Evidence { queue: after.number_after("queue("), slot, ..Symptom::Dumped.into() })
}

/// Whether the line is a part of a dump. Each line of ROCclr's own log, and each of ROCr's, has a
/// prefix and a whole packet.
fn is_in_dump(Match { before, after }: Match<'_>) -> bool {
    !before.has(" us:")
        && !before.has("header")
        && !after.has("header")
        && !before.has("completion_signal")
}

fn queue_addresses(line: Match<'_>) -> Option<Message> {
    is_in_dump(line).then_some(())?;
    detail(Evidence {
        queue: line.after.number(),
        ring: line.after.number_after("hwq="),
        ..Evidence::default()
    })
}

fn queue_indices(line: Match<'_>) -> Option<Message> {
    (is_in_dump(line) || line.before.has("stall detected")).then_some(())?;
    let indices = indices(Text(&format!("rptr={}", line.after.0)));
    detail(Evidence { indices, ..Evidence::default() })
}

/// `Memory access fault by GPU node-2 (Agent handle: 0x55d0a8bb1980) on address 0x7f3a20000000.
/// Reason: Page not present or supervisor privilege.`
fn memory_access_fault(Match { after, .. }: Match<'_>) -> Option<Message> {
    let reason = after.after("reason:").map(|reason| reason.until("."));
    let symptom = match reason {
        Some(reason) if reason.has("ecc") => Symptom::Ecc,
        Some(reason) if reason.has("hang recovery") => Symptom::HardwareException,
        _ => Symptom::MemoryFault,
    };
    // When the driver has no address, as after an ECC error, it gives 0 and marks that as imprecise.
    let is_imprecise = symptom != Symptom::MemoryFault || after.has("may not be exact");
    report(Evidence {
        address: after.number_after("address").filter(|&address| address != 0 || !is_imprecise),
        reason: reason.and_then(Text::quote),
        ..symptom.into()
    })
}

fn memory_in_use(Match { after, .. }: Match<'_>) -> Option<Message> {
    report(Evidence { address: after.number_after("address"), ..Symptom::MemoryInUse.into() })
}

fn hardware_exception(Match { after, .. }: Match<'_>) -> Option<Message> {
    let is_ecc = after.after("reason").is_some_and(|reason| reason.has("ecc"));
    report(if is_ecc { Symptom::Ecc } else { Symptom::HardwareException })
}

/// `0x7f3a20000000, 0x19000, VRAM`.
fn block(Match { before, .. }: Match<'_>, kind: &'static str) -> Option<Message> {
    let words = before.0.rsplit(|c: char| !c.is_ascii_alphanumeric());
    let mut words = words.filter(|word| !word.is_empty()).map(Text);
    let mut hex = || words.next().filter(|word| word.has("0x"))?.number();
    let size = hex()?;
    let start = hex()?;
    let block = Block { range: start..start.checked_add(size)?, kind };
    detail(Evidence { blocks: vec![block], ..Evidence::default() })
}

fn emulator(Match { after, .. }: Match<'_>) -> Option<Message> {
    if let Some(fault) = after.after("page fault on gpu") {
        return report(Evidence {
            address: fault.number_after(":"),
            ..Symptom::MemoryFault.into()
        });
    }
    let kernel = |text: Text<'_>, end| Text(text.0.strip_prefix("kernel ")?).until(end).quote();
    if let Some(place) = after.after(" faulted at") {
        let emulator_says = place.quote().map(|place| format!("it faulted at {place}"));
        return report(Evidence {
            kernel: kernel(after, " faulted at"),
            emulator_says,
            ..Symptom::KernelFault.into()
        });
    }
    let reason = after.after("stopped its queue:")?;
    match reason.after(", work-item") {
        Some(place) => report(Evidence {
            kernel: kernel(reason, ", work-item"),
            emulator_says: place.quote().map(|place| format!("it stopped at work-item {place}")),
            ..Symptom::KernelFault.into()
        }),
        None => report(Evidence { emulator_says: reason.quote(), ..Symptom::QueueStopped.into() }),
    }
}
