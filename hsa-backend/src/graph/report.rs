//! A plan as people read it.

use std::fmt::{self, Display};

use aql_core::{Decoded, FenceScope, Packet};

use super::plan::Plan;
use super::planner::{Command, Reason, Wait, Work};
use super::verifier::conflicting_neighbours;
use crate::race::Use;

/// What a [`Plan`]'s packets have, over all its queues.
///
/// The lower bounds follow from the most launches on one path of dependencies. Each of those needs an
/// acquire before it and a release after it, and all but the first must be held back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Launches.
    pub launches: usize,
    /// The launches that have no barrier or wait between them and the launch before them in their
    /// queue, and so may overlap it.
    pub overlapping: usize,
    /// Copies and fills.
    pub copies: usize,
    /// Packets, closing markers included.
    pub packets: usize,
    /// The signals that barrier packets wait for.
    pub waits: usize,
    /// The launches that a barrier bit or a wait holds back, other than the first queue's first.
    pub barriers: Count,
    /// Acquire fences of any scope.
    pub acquires: Count,
    /// Release fences of any scope.
    pub releases: Count,
}

/// One of the [`Counts`], beside its lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Count {
    /// What this plan has.
    pub planned: usize,
    /// No correct plan has fewer.
    pub lower_bound: usize,
}

impl Plan {
    /// Counts its packets, barriers and fences.
    pub fn counts(&self) -> Counts {
        let schedule = &self.planned().schedule;
        let packets = self.submitted_packets().concat();
        let count = |planned, lower_bound| Count { planned, lower_bound };
        let fences = |scope: fn(&Packet) -> FenceScope| {
            let planned = packets.iter().filter(|it| scope(it) != FenceScope::None).count();
            count(planned, schedule.depth)
        };
        let holds_back = |it: &Command| it.barrier.is_some() || !it.waits().is_empty();
        let is_launch = |it: &Command| matches!(it.work, Work::Launch(_));
        // Each piece is a launch with the barrier packets before it.
        let pieces = schedule.queues.iter().flat_map(|it| it.split_inclusive(is_launch));
        let pieces = pieces.filter(|piece| piece.last().is_some_and(is_launch));
        let launches = pieces.clone().count();
        let held = pieces.filter(|piece| piece.iter().any(holds_back)).count();
        Counts {
            launches,
            overlapping: launches - held,
            copies: schedule.transfers.len(),
            packets: packets.len(),
            waits: schedule.queues.iter().flatten().map(|it| it.waits().len()).sum(),
            barriers: count(held.saturating_sub(1), schedule.depth.saturating_sub(1)),
            acquires: fences(|it| it.header().acquire()),
            releases: fences(|it| it.header().release()),
        }
    }

    /// Its steps and their direct dependencies, in Graphviz's language. Each queue is a box, and a
    /// launch with the barrier bit is bold.
    pub fn graphviz(&self) -> impl Display {
        let schedule = &self.planned().schedule;
        fmt::from_fn(move |f| {
            // Graphviz gives backslashes and ampersands a meaning within quotes too.
            let name = |step| {
                let text = self.graph.name(step).escape_debug().to_string();
                text.replace("\\\"", "\"")
                    .replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('&', "&amp;")
            };
            writeln!(f, "digraph plan {{\n  node [shape=box];")?;
            for (queue, commands) in schedule.queues.iter().enumerate() {
                writeln!(f, "  subgraph cluster_{queue} {{\n    label=\"queue {queue}\";")?;
                for command in commands {
                    let Work::Launch(step) = command.work else { continue };
                    let style = if command.barrier.is_some() { "bold" } else { "solid" };
                    writeln!(f, "    {step} [label=\"{}\", style={style}];", name(step))?;
                }
                writeln!(f, "  }}")?;
            }
            for step in schedule.transfers.iter().map(|it| it.step) {
                writeln!(f, "  {step} [label=\"{}\", shape=ellipse];", name(step))?;
            }
            for (first, second) in conflicting_neighbours(&self.graph.footprints()) {
                writeln!(f, "  {first} -> {second};")?;
            }
            writeln!(f, "}}")
        })
    }

    /// Leaves out the closing marker of a queue that has nothing to do, which is not submitted.
    fn submitted_packets(&self) -> Vec<Vec<Packet>> {
        let mut packets = self.packets();
        let queues = packets.iter_mut().zip(&self.planned().schedule.queues);
        queues.filter(|(_, commands)| commands.is_empty()).for_each(|(packets, _)| packets.clear());
        packets
    }

    fn explain(&self, reason: Reason) -> impl Display {
        fmt::from_fn(move |f| {
            let (first, second) = match reason {
                Reason::Start => return f.write_str("the plan follows earlier work"),
                Reason::End => return f.write_str("the plan ends when all its steps have"),
                Reason::Conflict { first, second } => (first, second),
            };
            let spans = self.planned().footprints.conflict(first, second);
            let (earlier, later) = spans.expect("the planner found that they conflict");
            let [first, second] = [first, second].map(|step| self.step_name(step));
            let Some(bytes) = later.shared_with(&earlier) else {
                return write!(f, "{second} is to follow {first}");
            };
            let verb = |usage| if usage == Use::Write { "writes" } else { "reads" };
            let (len, start) = (bytes.end.get() - bytes.start.get(), bytes.start);
            let (does, did) = (verb(later.usage), verb(earlier.usage));
            write!(f, "{second} {does} {len} bytes at {start} that {first} {did}")
        })
    }

    fn step_name(&self, step: usize) -> impl Display {
        fmt::from_fn(move |f| write!(f, "step {step} {:?}", self.graph.name(step)))
    }

    fn list_waits(&self, f: &mut fmt::Formatter<'_>, waits: &[Wait]) -> fmt::Result {
        waits.iter().try_for_each(|Wait { signal, reason }| {
            let signal = signal.handle().get();
            writeln!(f, "        waits for signal {signal}: {}", self.explain(*reason))
        })
    }

    /// A packet with no `command` is a closing marker.
    fn list_packet(
        &self,
        f: &mut fmt::Formatter<'_>,
        packet: &Decoded,
        command: Option<&Command>,
    ) -> fmt::Result {
        match command.map(|it| &it.work) {
            Some(&Work::Launch(step)) => write!(f, "{}", self.step_name(step))?,
            Some(Work::Wait(waits)) if !waits.is_empty() => f.write_str("wait")?,
            _ => f.write_str("marker")?,
        }
        let header = packet.header();
        for (fence, scope) in [("acquire", header.acquire()), ("release", header.release())] {
            if scope != FenceScope::None {
                write!(f, ", {scope} {fence}")?;
            }
        }
        if !packet.completion_signal().is_null() {
            write!(f, ", completes signal {}", packet.completion_signal().get())?;
        }
        writeln!(f)?;
        let Some(command) = command else {
            return writeln!(
                f,
                "        barrier bit: the queue learns that its batch has finished"
            );
        };
        if let Some(reason) = command.barrier {
            writeln!(f, "        barrier bit: {}", self.explain(reason))?;
        }
        self.list_waits(f, command.waits())
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schedule = &self.planned().schedule;
        let dialect = self.graph.steps.agent().limits().dialect;
        writeln!(f, "{}", self.counts())?;
        for (queue, packets) in self.submitted_packets().iter().enumerate() {
            writeln!(f, "queue {queue}")?;
            for (index, packet) in packets.iter().enumerate() {
                write!(f, "{index:5} ")?;
                self.list_packet(f, &packet.decode(dialect), schedule.queues[queue].get(index))?;
            }
        }
        if !schedule.transfers.is_empty() {
            writeln!(f, "copies, one after another")?;
        }
        for (index, transfer) in schedule.transfers.iter().enumerate() {
            write!(f, "{index:5} {}", self.step_name(transfer.step))?;
            if let Some(signal) = transfer.signal {
                write!(f, ", completes signal {}", signal.handle().get())?;
            }
            writeln!(f)?;
            self.list_waits(f, &transfer.waits)?;
        }
        Ok(())
    }
}

impl Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { launches, overlapping, copies, packets, waits, barriers, acquires, releases } =
            self;
        writeln!(
            f,
            "launches {launches} ({overlapping} overlapping), copies {copies}, packets {packets}, waits {waits}"
        )?;
        write!(f, "barriers {barriers}, acquires {acquires}, releases {releases}")
    }
}

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (at least {})", self.planned, self.lower_bound)
    }
}
