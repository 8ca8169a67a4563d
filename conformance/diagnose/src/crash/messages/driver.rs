//! What the kernel's amdgpu driver prints, as `dmesg` and `journalctl -k` show it.

use super::{Form, Match, Message, detail, report};
use crate::crash::evidence::{Access, Client, Evidence, PAGE_SIZE};
use crate::crash::symptom::Symptom;
use crate::crash::text::Text;

pub(super) const FORMS: &[Form] = &[
    // From gfx9 on.
    Form::new("page fault (src_id", page_fault),
    Form::new("at address 0x", page),
    Form::new("at page 0x", page),
    Form::new("l2_protection_fault_status:", fault_status),
    Form::new("faulty utcl2 client id:", client),
    // Up to gfx8.
    Form::new("gpu fault detected:", |_| report(Symptom::DriverPageFault)),
    Form::new("vm fault (0x", old_page_fault),
    // All GPUs. The word before "process" depends on the release.
    Form::new("process ", process),
    Form::new("timeout, signaled seq", |_| report(Symptom::RingTimeout)),
    Form::new("timeout, but soft recovered", |_| report(Symptom::RingTimeout)),
    Form::new("failed to respond to msg", |_| report(Symptom::SchedulerHang)),
    Form::new("failed to response msg", |_| report(Symptom::SchedulerHang)),
    Form::new("mes might be in unrecoverable state", |_| report(Symptom::SchedulerHang)),
    Form::new("queue preemption failed", |_| report(Symptom::PreemptionFailed)),
    Form::new("qcm fence wait loop timeout", |_| report(Symptom::PreemptionFailed)),
    Form::new("gpu reset begin", |_| report(Symptom::Reset)),
    Form::new("gpu reset(", |line| {
        line.after.has("succeeded").then(|| detail(Symptom::Recovered))?
    }),
];

/// `[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:8 pasid:32770)`.
fn page_fault(Match { after, .. }: Match<'_>) -> Option<Message> {
    report(Evidence { pasid: after.number_after("pasid:"), ..Symptom::DriverPageFault.into() })
}

/// `in page starting at address 0x00007f3a20000000 from client 10`. The address has all 16 digits,
/// unless it is cut or wrapped.
fn page(Match { before, after }: Match<'_>) -> Option<Message> {
    (before.has("in page starting") || before.has("amdgpu") && after.has(" from ")).then_some(())?;
    let digits = after.word().0;
    let page =
        u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16 || after.has(" from "));
    detail(Evidence { page, ..Symptom::DriverPageFault.into() })
}

/// The register of the graphics hub, which holds the client too. The multimedia hub numbers its
/// clients differently, and on gfx9 its register has the same name.
fn fault_status(Match { before, after }: Match<'_>) -> Option<Message> {
    // The driver reads 0 or all ones if the register has been cleared or the GPU has gone.
    let Some(status) = after.number().filter(|&status| status != 0 && status != 0xffff_ffff) else {
        return detail(Symptom::DriverPageFault);
    };
    let client = match status >> 9 & 0x1ff {
        _ if !before.has("gcvm_") => None,
        4 => Some(Client::PacketFetcher),
        5 => Some(Client::PacketProcessor),
        8 => Some(Client::VectorMemory),
        9 => Some(Client::InstructionFetch),
        10 => Some(Client::ScalarMemory),
        _ => None,
    };
    let access = if status >> 18 & 1 == 1 { Access::Write } else { Access::Read };
    detail(Evidence { client, access: Some(access), ..Symptom::DriverPageFault.into() })
}

/// `SQC (data) (0xa)`.
fn client(Match { after, .. }: Match<'_>) -> Option<Message> {
    // A cleared register gives client 0, and some releases print the number alone.
    let is_unknown = after.has("(0x0)") || after.has("unknown") || after.number().is_some();
    let client = (!is_unknown).then(|| client_named(after));
    detail(Evidence { client, ..Symptom::DriverPageFault.into() })
}

fn client_named(text: Text<'_>) -> Client {
    let name = text.word().0.trim_end_matches(|c: char| c.is_ascii_digit());
    match name.to_ascii_lowercase().as_str() {
        "tcp" | "tc" => Client::VectorMemory,
        "sqc" if text.has("inst") => Client::InstructionFetch,
        "sqc" => Client::ScalarMemory,
        "cpf" => Client::PacketFetcher,
        "cpc" => Client::PacketProcessor,
        "sdma" | "sdm" => Client::CopyEngine,
        _ => Client::Other,
    }
}

/// `VM fault (0x0c, vmid 8, pasid 1116) at page 9652223, read from 'TC3' (0x54433300) (196)`.
fn old_page_fault(Match { after, .. }: Match<'_>) -> Option<Message> {
    let client = after.after("from '").filter(|name| !name.word().0.is_empty());
    detail(Evidence {
        page: after.number_after("at page").and_then(|page| page.checked_mul(PAGE_SIZE)),
        pasid: after.number_after("pasid"),
        access: [("read from", Access::Read), ("write from", Access::Write)]
            .into_iter()
            .find_map(|(words, access)| after.has(words).then_some(access)),
        client: client.map(client_named),
        ..Symptom::DriverPageFault.into()
    })
}

/// `for process python3 pid 1796 thread python3 pid 1796`.
fn process(Match { after, .. }: Match<'_>) -> Option<Message> {
    let pid = after.number_after(" pid ").filter(|&pid| pid != 0 && after.has(" thread "))?;
    let name = after.until(" pid ").quote()?;
    detail(Evidence { process: Some(format!("{name:.32} (pid {pid})")), ..Evidence::default() })
}
