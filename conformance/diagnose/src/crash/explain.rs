//! Draws conclusions from the evidence of one incident, and puts them into sentences.

use aql_core::{AgentLimits, DeviceAddress, GfxTarget, Status};

use super::address::{self, Side};
use super::code::{self, Code};
use super::collect::Case;
use super::evidence::{Access, Client, Evidence, Indices, PAGE_SIZE, Slot};
use super::launches::Call;
use super::packet::LoggedPacket;
use super::source::Source;
use super::suspects::Suspects;
use super::symptom::Symptom;
use super::{Blame, Incident, advice};
use crate::demangle::demangle;
use crate::dump::log::Field;

/// How many kernels are named when the log does not single one out.
const MAX_NAMED_KERNELS: usize = 4;

pub(super) fn explain(case: &Case, gfx: Option<GfxTarget>, code: &Code) -> Incident {
    let evidence = &case.evidence;
    let suspects = case.suspects(gfx);
    let only_launch = suspects
        .launches
        .first()
        .filter(|_| suspects.kernel.is_some() || suspects.launches.len() == 1);
    let packet = evidence.packet.as_ref().or_else(|| only_launch?.packet());
    let mut explanation =
        Explanation { evidence, suspects: &suspects, packet, gfx, sentences: Vec::new() };

    explanation.symptoms(case.source);
    explanation.queue();
    explanation.kernel();
    let by_client = explanation.client();
    let by_address = explanation.address();
    let by_packet = explanation.packet();
    let by_code = explanation.code(code);
    let by_call = explanation.call();
    let by_status = evidence.status.and_then(|status| blame_for(status, packet));
    let by_emulator = evidence.has(Symptom::KernelFault).then_some(Blame::Kernel);
    let by_hardware = evidence.has(Symptom::Ecc).then_some(Blame::Unknown);
    // The surest sign comes first. A bad launch makes a sound kernel fault, so it outranks the client.
    let signs =
        [by_hardware, by_packet, by_code, by_call, by_client, by_address, by_emulator, by_status];
    let blame = signs.into_iter().flatten().next().unwrap_or(Blame::Unknown);

    explanation.say(match blame {
        Blame::Packet => "The packet is to blame, not the kernel's code.",
        Blame::Kernel => "The kernel is to blame, or the arguments that it was given.",
        Blame::Fetcher => "The packet fetcher is to blame, not a kernel.",
        Blame::Unknown if evidence.has(Symptom::Ecc) || evidence.has(Symptom::NoCodeForGpu) => {
            "Neither the packet nor the kernel is to blame."
        }
        Blame::Unknown => "The log does not show what is to blame.",
    });
    let mut sentences = explanation.sentences;
    sentences.extend(advice::next_steps(evidence, blame, &suspects, packet.is_some()));
    Incident {
        line: case.line,
        blame,
        status: evidence.status,
        kernel: suspects.kernel.map(demangle),
        address: evidence.fault_address().map(DeviceAddress::new),
        explanation: sentences,
    }
}

/// ROCr derives each of these from an exception of a wave, or from one of the packet processor.
fn blame_for(status: Status, packet: Option<&LoggedPacket>) -> Option<Blame> {
    match status {
        Status::EXCEPTION
        | Status::ILLEGAL_INSTRUCTION
        | Status::MEMORY_FAULT
        | Status::MEMORY_APERTURE_VIOLATION => Some(Blame::Kernel),
        Status::INCOMPATIBLE_ARGUMENTS
        | Status::INVALID_ALLOCATION
        | Status::INVALID_ARGUMENT
        | Status::INVALID_CODE_OBJECT
        | Status::INVALID_DISPATCH_PARAMETERS
        | Status::INVALID_ISA
        | Status::INVALID_PACKET_FORMAT
        | Status::OUT_OF_REGISTERS => Some(Blame::Packet),
        Status::OUT_OF_RESOURCES => {
            (packet?.number(Field::PrivateSize)? > 0).then_some(Blame::Packet)
        }
        _ => None,
    }
}

/// An explanation in the making. Each method adds the sentences on one topic, and some return the
/// blame that follows from them.
struct Explanation<'a> {
    evidence: &'a Evidence,
    suspects: &'a Suspects<'a>,
    packet: Option<&'a LoggedPacket>,
    gfx: Option<GfxTarget>,
    sentences: Vec<String>,
}

impl Explanation<'_> {
    fn say(&mut self, sentence: impl Into<String>) {
        self.sentences.push(sentence.into());
    }

    fn symptoms(&mut self, source: Source) {
        let evidence = self.evidence;
        self.sentences
            .extend(evidence.symptoms.iter().filter_map(|&symptom| symptom.describe(evidence)));
        if let Source::Driver(Some(device)) = source {
            self.say(format!("The GPU is the one at PCI address {device}."));
        }
        if let Some(process) = &evidence.process {
            self.say(format!("The process was {process}."));
        }
        if let Some(words) = &evidence.emulator_says {
            self.say(format!("The emulator says: {words}."));
        }
        if let Some(free) = evidence.free_mib {
            self.say(format!("HIP counted {free} MB of free device memory."));
        }
    }

    fn queue(&mut self) {
        if let Some(Indices { read, write }) = self.evidence.indices {
            let pending = match write.checked_sub(read) {
                Some(1) => "1 packet was pending".into(),
                Some(count) => format!("{count} packets were pending"),
                None => "the read index had overtaken the write index".into(),
            };
            self.say(format!(
                "The queue's read index was {read} and its write index {write}, so {pending}."
            ));
        }
        match self.evidence.slot {
            Some(Slot::Idle) => self.say("HIP found the queue idle."),
            Some(Slot::Invalid) => self.say(
                "HIP saw only INVALID slots from the read index on: the packets had been taken already, or were never published.",
            ),
            Some(Slot::Barrier) => self.say("The next packet was a barrier, so any kernel that was running came before it."),
            Some(Slot::Vendor { format }) => self.say(format!("The next packet was a vendor packet of format {format}.")),
            None => {}
        }
    }

    fn kernel(&mut self) {
        let mut names = self.suspects.kernels();
        match self.suspects.kernel.map(demangle) {
            Some(name) if self.evidence.kernel.is_some() || self.evidence.packet.is_some() => {
                self.say(format!("The kernel was {name}."));
            }
            Some(name) => {
                self.say(format!("Of the launches in the log, that of {name} fits best."));
            }
            None if names.is_empty() => {}
            None => {
                let more = if names.len() > MAX_NAMED_KERNELS { ", and earlier ones" } else { "" };
                names.truncate(MAX_NAMED_KERNELS);
                self.say(format!("The log does not show which kernel was running. These fit, the latest first: {}{more}.", names.join("; ")));
            }
        }
    }

    fn client(&mut self) -> Option<Blame> {
        let (who, blame) = match self.evidence.client? {
            Client::VectorMemory => ("a kernel's load or store (TCP)", Blame::Kernel),
            Client::ScalarMemory => {
                ("a kernel's scalar load (SQC), such as that of an argument", Blame::Kernel)
            }
            Client::InstructionFetch => {
                ("the fetch of a kernel's instructions (SQC)", Blame::Kernel)
            }
            Client::PacketFetcher => {
                ("the packet fetcher (CPF), which reads the queue", Blame::Fetcher)
            }
            Client::PacketProcessor => (
                "the packet processor (CPC), which reads descriptors and updates signals",
                Blame::Fetcher,
            ),
            Client::CopyEngine => {
                ("a copy engine (SDMA), so a copy had a bad address or size", Blame::Unknown)
            }
            Client::Other => {
                ("a part of the GPU that runs neither kernels nor compute queues", Blame::Unknown)
            }
        };
        let access = match self.evidence.access {
            Some(Access::Read) => "read",
            Some(Access::Write) => "write",
            None => "access",
        };
        self.say(format!("The {access} came from {who}."));
        Some(blame)
    }

    fn address(&mut self) -> Option<Blame> {
        let address = self.evidence.fault_address()?;
        let by_argument = self.address_among_arguments(address);
        let by_map = self.address_in_map(address);
        let by_queue = self.address_in_queue(address);
        if address < PAGE_SIZE && by_argument.is_none() {
            self.say("The address is in the first page, so a null pointer was used.");
        }
        by_queue.or(by_argument).or(by_map)
    }

    fn address_among_arguments(&mut self, address: u64) -> Option<Blame> {
        let launch = self.suspects.launches.first()?;
        let placement = address::nearest_argument(address, &launch.arguments)?;
        if !placement.is_near() {
            self.say("The address is not near any pointer argument that the log shows.");
            return None;
        }
        self.say(match self.suspects.kernels().len() {
            0 | 1 => format!("The address is {placement}."),
            _ => format!("For the latest of them, the address is {placement}."),
        });
        match placement.target.buffer.as_ref().map(|buffer| buffer.freed_at) {
            Some(Some(line)) => {
                self.say(format!("That buffer was freed before the launch, at line {line}."));
            }
            Some(None) if placement.side == Side::Inside => self
                .say("So that buffer was freed early, is read-only, or is not mapped to this GPU."),
            _ => {}
        }
        Some(Blame::Kernel)
    }

    fn address_in_map(&mut self, address: u64) -> Option<Blame> {
        let neighbours = address::neighbours(address, &self.evidence.blocks);
        let first = neighbours.first()?;
        let places: Vec<_> = neighbours.iter().map(ToString::to_string).collect();
        self.say(format!("In ROCr's memory map the address is {}.", places.join(", and ")));
        (first.side == Side::After && first.is_near()).then_some(Blame::Kernel)
    }

    /// The packet processor and the kernel's first loads fault on these, whatever the kernel does.
    fn address_in_queue(&mut self, address: u64) -> Option<Blame> {
        let is_in_page = |other: Option<u64>| {
            other.is_some_and(|other| other != 0 && other / PAGE_SIZE == address / PAGE_SIZE)
        };
        let launches = &self.suspects.launches;
        if is_in_page(self.evidence.ring) || launches.iter().any(|launch| is_in_page(launch.ring()))
        {
            self.say("The address is in the queue's own ring.");
            return Some(Blame::Fetcher);
        }
        let fields = [
            (Field::Kernel, "kernel object"),
            (Field::Kernarg, "kernargs"),
            (Field::Completion, "completion signal"),
        ];
        let packet = self.packet?;
        let (_, name) = fields.into_iter().find(|&(field, _)| is_in_page(packet.number(field)))?;
        self.say(format!(
            "The address is in the page of the packet's {name}, which the GPU could not reach."
        ));
        Some(Blame::Packet)
    }

    fn packet(&mut self) -> Option<Blame> {
        let packet = self.packet?;
        let fields = packet.to_string();
        self.say(match (packet.is_whole(), fields.is_empty()) {
            (true, _) => format!("The packet has {fields}."),
            (false, false) => {
                format!("The packet is incomplete in the log, which gives only {fields}.")
            }
            (false, true) => return None,
        });
        let errors = packet.errors(self.gfx, self.evidence.status);
        let is_refused = self.evidence.status.and_then(|status| blame_for(status, Some(packet)))
            == Some(Blame::Packet);
        if errors.is_empty() {
            self.say(match (packet.is_whole(), self.gfx) {
                _ if is_refused => "None of those fields breaks a limit by itself.".into(),
                (true, Some(gfx)) => format!("The packet itself is valid for {gfx}."),
                (true, None) => {
                    "The packet itself is valid, as far as can be told without knowing the GPU."
                        .into()
                }
                (false, _) => "Nothing is wrong with those fields.".into(),
            });
            return None;
        }
        let errors: Vec<_> = errors.into_iter().map(|error| error.message).collect();
        self.say(format!("The packet is invalid: {}.", errors.join("; ")));
        Some(Blame::Packet)
    }

    fn code(&mut self, code: &Code) -> Option<Blame> {
        if code.is_empty() {
            return None;
        }
        if let Some((gfx, targets)) = self.gfx.and_then(|gfx| Some((gfx, code.other_targets(gfx)?)))
        {
            self.say(format!("The given code is built for {targets}, and not for {gfx}."));
            return None;
        }
        let builds = code.builds(self.suspects.kernel?, self.gfx);
        let Some(kernel) = builds.first() else {
            self.say("The given code does not have this kernel.");
            return None;
        };
        if builds.iter().all(|build| build.dynamic_stack) {
            self.say(
                "The kernel's stack has no fixed size, so it may have outgrown its private memory.",
            );
        }
        if let ([kernel], Some(Status::INVALID_ISA | Status::OUT_OF_REGISTERS)) =
            (&builds[..], self.evidence.status)
        {
            self.say(format!(
                "The kernel uses {} vector registers for each work-item.",
                kernel.vgpr_count
            ));
        }
        let Some(packet) = self.packet else {
            self.say("The log has no packet to check against the given code.");
            return None;
        };
        let misfits =
            builds.iter().filter(|build| !code::mismatches(packet, build).is_empty()).count();
        if misfits == builds.len() {
            self.say(format!(
                "The packet does not fit the kernel: {}.",
                code::mismatches(packet, kernel).join("; ")
            ));
            return Some(Blame::Packet);
        }
        self.say(match misfits {
            0 => "The packet fits the kernel in the given code.",
            _ => "The packet fits only some builds of the kernel in the given code; --gfx chooses among them.",
        });
        None
    }

    fn call(&mut self) -> Option<Blame> {
        let Call { grid, workgroup, dynamic_group_size } = self.evidence.call?;
        self.say(format!(
            "The call had a grid of {grid:?}, a workgroup of {workgroup:?}, and {dynamic_group_size} bytes of dynamic group memory."
        ));
        if self.evidence.has(Symptom::NoCodeForGpu) {
            return None;
        }
        let limits = self.gfx.map_or(AgentLimits::DEFAULT, AgentLimits::for_target);
        let gpu = self.gfx.map_or("most GPUs".into(), |gfx| gfx.to_string());
        let work_items = workgroup.into_iter().fold(1, u64::saturating_mul);
        let cause = if work_items == 0 || grid.contains(&0) {
            "No size may be 0.".into()
        } else if work_items > limits.workgroup_max_size.into() {
            format!(
                "A workgroup may have at most {} work-items on {gpu}.",
                limits.workgroup_max_size
            )
        } else if dynamic_group_size > limits.group_segment_max_size.into() {
            format!(
                "That is too much group memory: the limit is {} bytes on {gpu}.",
                limits.group_segment_max_size
            )
        } else {
            self.say("None of these passes a limit by itself, but the kernel's static group memory and its launch bounds count too.");
            return None;
        };
        self.say(cause);
        Some(Blame::Packet)
    }
}
