//! What a log says about one incident.

use std::collections::BTreeSet;

use aql_core::Status;

use super::address::Block;
use super::launches::Call;
use super::packet::LoggedPacket;
use super::symptom::Symptom;

/// A GPU reports the page of a fault, and not the byte.
pub(super) const PAGE_SIZE: u64 = 4096;
/// ROCr lists three blocks around a fault.
const MAX_BLOCKS: usize = 16;

/// What HIP found at a queue's read index, in place of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Idle,
    Invalid,
    Barrier,
    Vendor { format: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Indices {
    pub(super) read: u64,
    pub(super) write: u64,
}

/// The part of the GPU whose access faulted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Client {
    /// TCP.
    VectorMemory,
    /// SQC.
    ScalarMemory,
    /// SQC, when it fetches instructions.
    InstructionFetch,
    /// CPF.
    PacketFetcher,
    /// CPC.
    PacketProcessor,
    /// SDMA.
    CopyEngine,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// Each message gives a few of these fields.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    pub(super) symptoms: BTreeSet<Symptom>,
    pub(super) status: Option<Status>,
    /// The address of the queue's ring, which HIP calls `HWq`.
    pub(super) ring: Option<u64>,
    /// The address of the queue's `hsa_queue_t`, which HIP calls `SWq`.
    pub(super) queue: Option<u64>,
    pub(super) indices: Option<Indices>,
    pub(super) slot: Option<Slot>,
    pub(super) packet: Option<LoggedPacket>,
    pub(super) kernel: Option<String>,
    /// The call that HIP refused.
    pub(super) call: Option<Call>,
    /// The target for which HIP found no code.
    pub(super) missing_target: Option<String>,
    /// The address of a fault, from the runtime.
    pub(super) address: Option<u64>,
    /// ROCr's words for the fault.
    pub(super) reason: Option<String>,
    pub(super) blocks: Vec<Block>,
    pub(super) free_mib: Option<u64>,
    pub(super) core_dump: Option<String>,
    /// The emulator's words for what happened.
    pub(super) emulator_says: Option<String>,
    /// The address of a fault, from the driver. One mistake often faults on many pages.
    pub(super) page: Option<u64>,
    pub(super) client: Option<Client>,
    pub(super) access: Option<Access>,
    /// The name and the id of the process, from the driver.
    pub(super) process: Option<String>,
    /// The driver's id for that process's address space.
    pub(super) pasid: Option<u64>,
}

impl From<Symptom> for Evidence {
    fn from(symptom: Symptom) -> Self {
        Self { symptoms: [symptom].into(), ..Self::default() }
    }
}

impl Evidence {
    pub(super) fn has(&self, symptom: Symptom) -> bool {
        self.symptoms.contains(&symptom)
    }

    pub(super) fn fault_address(&self) -> Option<u64> {
        self.address.or(self.page)
    }

    /// Whether both name the same queue or the same faulting page.
    pub(super) fn is_linked_to(&self, other: &Self) -> bool {
        let same = |a: Option<u64>, b| a.is_some() && a == b;
        let page = |evidence: &Self| evidence.fault_address().map(|address| address / PAGE_SIZE);
        same(self.ring, other.ring)
            || same(self.queue, other.queue)
            || same(page(self), page(other))
    }

    /// Whether `later` cannot be about the same incident.
    pub(super) fn contradicts(&self, later: &Self) -> bool {
        fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_some() && b.is_some() && a != b
        }
        let kernel_object = |evidence: &Self| evidence.packet.as_ref()?.kernel_object();
        let is_refusal = |evidence: &Self| {
            evidence.has(Symptom::LaunchRefused) || evidence.has(Symptom::NoCodeForGpu)
        };
        let excludes_fault = |with_status: &Self, with_address: &Self| {
            let is_other = |status| {
                ![Status::MEMORY_FAULT, Status::MEMORY_APERTURE_VIOLATION].contains(&status)
            };
            with_status.status.is_some_and(is_other) && with_address.address.is_some()
        };
        differ(&self.status, &later.status)
            || differ(&self.ring, &later.ring)
            || differ(&self.queue, &later.queue)
            || differ(&self.address, &later.address)
            || differ(&self.call, &later.call)
            || differ(&self.process, &later.process)
            || differ(&self.pasid, &later.pasid)
            || differ(&kernel_object(self), &kernel_object(later))
            || is_refusal(self) != is_refusal(later)
            || excludes_fault(self, later)
            || excludes_fault(later, self)
            || self.has(Symptom::Recovered)
    }

    /// Takes from `later` what is not known yet.
    pub(super) fn absorb(&mut self, later: Self) {
        fn fill<T>(known: &mut Option<T>, later: Option<T>) {
            *known = known.take().or(later);
        }
        self.symptoms.extend(later.symptoms);
        self.blocks.extend(later.blocks);
        self.blocks.truncate(MAX_BLOCKS);
        fill(&mut self.status, later.status);
        fill(&mut self.ring, later.ring);
        fill(&mut self.queue, later.queue);
        fill(&mut self.indices, later.indices);
        fill(&mut self.slot, later.slot);
        fill(&mut self.packet, later.packet);
        fill(&mut self.kernel, later.kernel);
        fill(&mut self.call, later.call);
        fill(&mut self.missing_target, later.missing_target);
        fill(&mut self.address, later.address);
        fill(&mut self.reason, later.reason);
        fill(&mut self.free_mib, later.free_mib);
        fill(&mut self.core_dump, later.core_dump);
        fill(&mut self.emulator_says, later.emulator_says);
        fill(&mut self.page, later.page);
        fill(&mut self.client, later.client);
        fill(&mut self.access, later.access);
        fill(&mut self.process, later.process);
        fill(&mut self.pasid, later.pasid);
    }
}
