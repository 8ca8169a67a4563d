//! Random programs of packets over several queues, and what HSA allows each to have done.

use std::fmt;

use aql_core::FenceScope;

use crate::fixture::BarrierKind;

/// What a barrier waits for. Packets are numbered through the whole program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dependency {
    Gate(usize),
    /// An earlier packet, which has a completion signal.
    Packet(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Work {
    /// With a null handle for each `None`. All but a barrier-AND have a dependency that is not null.
    Barrier(BarrierKind, Vec<Option<Dependency>>),
    /// A kernel that counts its runs.
    Kernel,
    /// A kernel that runs until this gate opens.
    Spin(usize),
    Call,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Packet {
    pub(super) queue: usize,
    pub(super) work: Work,
    pub(super) barrier_bit: bool,
    pub(super) scopes: [FenceScope; 2],
    pub(super) is_signalled: bool,
    /// Whether the doorbell is rung for it. A queue's last packet is always rung for.
    pub(super) is_rung: bool,
}

/// The host submits the packets in order, and then opens the gates in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Program {
    /// How many markers each queue has run before, which decides where its ring wraps.
    pub(super) lead: u32,
    pub(super) packets: Vec<Packet>,
}

/// What a program may be made of.
pub(super) struct Menu {
    pub(super) queues: usize,
    pub(super) slots: u32,
    pub(super) barriers: Vec<BarrierKind>,
    pub(super) has_kernels: bool,
    pub(super) has_calls: bool,
}

pub(super) const GATES: usize = 3;

impl Program {
    pub(super) fn random(random: &mut fastrand::Rng, menu: &Menu) -> Self {
        let mut packets: Vec<Packet> = Vec::new();
        for _ in 0..random.usize(4..=20) {
            let queue = random.usize(..menu.queues);
            // The rest of the ring is for a read index that lags.
            if packets.iter().filter(|it| it.queue == queue).count() < menu.slots as usize / 2 {
                let scopes = [FenceScope::None, FenceScope::Agent, FenceScope::System];
                packets.push(Packet {
                    queue,
                    work: Work::random(random, menu, &packets),
                    barrier_bit: random.u8(..3) == 0,
                    scopes: [(); 2].map(|()| scopes[random.usize(..3)]),
                    is_signalled: random.u8(..4) != 0,
                    is_rung: random.bool(),
                });
            }
        }
        Self { lead: random.u32(1..=menu.slots.min(64)), packets }
    }

    pub(super) fn queues(&self) -> usize {
        self.packets.iter().map(|packet| packet.queue + 1).max().unwrap_or(0)
    }

    /// Which packets the most eager agent can have completed, once `open` gates are open.
    pub(super) fn may_complete(&self, open: usize) -> Vec<bool> {
        let mut done = Vec::new();
        let mut is_stalled = vec![false; self.queues()];
        for packet in &self.packets {
            let is_held = packet.barrier_bit && !self.all_before(packet.queue, &done);
            let is_ready = packet.work.is_ready(open, &done);
            is_stalled[packet.queue] |=
                is_held || (!is_ready && matches!(packet.work, Work::Barrier(..)));
            done.push(!is_stalled[packet.queue] && is_ready);
        }
        done
    }

    /// Which packets every agent has to complete by then. It may run a queue's packets in turn, and
    /// no kernel at all while one of another queue waits.
    pub(super) fn must_complete(&self, open: usize) -> Vec<bool> {
        let waits = |packet: &Packet| matches!(packet.work, Work::Spin(gate) if gate >= open);
        let mut done = Vec::new();
        for packet in &self.packets {
            let is_starved = matches!(packet.work, Work::Kernel | Work::Spin(_))
                && self.packets.iter().any(|other| other.queue != packet.queue && waits(other));
            let is_ready = packet.work.is_ready(open, &done);
            done.push(is_ready && !is_starved && self.all_before(packet.queue, &done));
        }
        done
    }

    /// Whether those of the first packets that are in `queue` are all done.
    fn all_before(&self, queue: usize, done: &[bool]) -> bool {
        self.packets.iter().zip(done).all(|(packet, &is_done)| is_done || packet.queue != queue)
    }

    /// Each program that is one step simpler.
    pub(super) fn simpler(&self) -> Vec<Self> {
        let numbers = (0..self.packets.len()).rev();
        let mut programs: Vec<_> = numbers.clone().map(|number| self.without(number)).collect();
        programs.push(Self { lead: 1, ..self.clone() });
        for number in numbers {
            let changes: [fn(&mut Packet); 3] = [
                |packet| packet.work = Work::MARKER,
                |packet| packet.barrier_bit = false,
                |packet| {
                    (packet.is_signalled, packet.is_rung) = (true, true);
                    packet.scopes = [FenceScope::System; 2];
                },
            ];
            programs.extend(changes.map(|change| {
                let mut program = self.clone();
                change(&mut program.packets[number]);
                program
            }));
        }
        programs.retain(|program| program != self);
        programs
    }

    /// What waited for that packet waits for the first gate instead.
    fn without(&self, removed: usize) -> Self {
        let mut program = self.clone();
        program.packets.remove(removed);
        for packet in &mut program.packets {
            let Work::Barrier(_, dependencies) = &mut packet.work else { continue };
            for dependency in dependencies.iter_mut().flatten() {
                *dependency = match *dependency {
                    Dependency::Packet(number) if number == removed => Dependency::Gate(0),
                    Dependency::Packet(number) if number > removed => {
                        Dependency::Packet(number - 1)
                    }
                    other => other,
                };
            }
        }
        program
    }
}

impl Work {
    const MARKER: Self = Self::Barrier(BarrierKind::And, Vec::new());

    fn random(random: &mut fastrand::Rng, menu: &Menu, earlier: &[Packet]) -> Self {
        let dependency = |random: &mut fastrand::Rng| {
            let number = random.usize(..=earlier.len() * 3 / 2);
            match earlier.get(number) {
                Some(packet) if packet.is_signalled => Dependency::Packet(number),
                _ => Dependency::Gate(random.usize(..GATES)),
            }
        };
        match random.u8(..10) {
            0..2 if menu.has_kernels => Self::Kernel,
            2..4 if menu.has_kernels => Self::Spin(random.usize(..GATES)),
            4 if menu.has_calls => Self::Call,
            5 => Self::MARKER,
            _ => match menu.barriers[random.usize(..menu.barriers.len())] {
                BarrierKind::Value => {
                    Self::Barrier(BarrierKind::Value, vec![Some(dependency(random))])
                }
                kind => {
                    let mut handles: Vec<_> =
                        (0..5).map(|_| (random.u8(..4) == 0).then(|| dependency(random))).collect();
                    handles[random.usize(..5)] = Some(dependency(random));
                    Self::Barrier(kind, handles)
                }
            },
        }
    }

    /// Whether it has all that it waits for.
    fn is_ready(&self, open: usize, done: &[bool]) -> bool {
        let is_met = |dependency: &Dependency| match *dependency {
            Dependency::Gate(gate) => gate < open,
            Dependency::Packet(number) => done[number],
        };
        match self {
            Self::Barrier(BarrierKind::Or, handles) => handles.iter().flatten().any(is_met),
            Self::Barrier(_, handles) => handles.iter().flatten().all(is_met),
            Self::Spin(gate) => *gate < open,
            Self::Kernel | Self::Call => true,
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "each queue starts at id {}", self.lead)?;
        (0..).zip(&self.packets).try_for_each(|(number, packet)| write!(f, "; #{number} {packet}"))
    }
}

impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on queue {} is ", self.queue)?;
        match &self.work {
            Work::Barrier(_, handles) if handles.is_empty() => write!(f, "a marker")?,
            Work::Barrier(kind, handles) => {
                let name = |handle: &Option<_>| match handle {
                    None => "null".into(),
                    Some(Dependency::Gate(gate)) => format!("gate {gate}"),
                    Some(Dependency::Packet(number)) => format!("#{number}"),
                };
                write!(
                    f,
                    "{kind} on [{}]",
                    handles.iter().map(name).collect::<Vec<_>>().join(", ")
                )?;
            }
            Work::Kernel => write!(f, "a kernel")?,
            Work::Spin(gate) => write!(f, "a kernel that runs until gate {gate} opens")?,
            Work::Call => write!(f, "an agent dispatch")?,
        }
        let [acquire, release] = self.scopes;
        if self.scopes != [FenceScope::System; 2] {
            write!(f, ", acquire {acquire}, release {release}")?;
        }
        let remarks = [
            (self.barrier_bit, ", barrier bit"),
            (!self.is_signalled, ", no signal"),
            (!self.is_rung, ", no ring of its own"),
        ];
        remarks
            .into_iter()
            .filter(|&(applies, _)| applies)
            .try_for_each(|(_, text)| f.write_str(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_must_complete_may_complete_and_in_the_end_all_must() {
        let barriers = vec![BarrierKind::And, BarrierKind::Or, BarrierKind::Value];
        let menu = Menu { queues: 3, slots: 16, barriers, has_kernels: true, has_calls: true };
        let mut has_latitude = false;
        for seed in 0..200 {
            let program = Program::random(&mut fastrand::Rng::with_seed(seed), &menu);
            for program in program.simpler().into_iter().chain([program]) {
                for open in 0..GATES {
                    let (must, may) = (program.must_complete(open), program.may_complete(open));
                    assert!(must.iter().zip(&may).all(|(must, may)| must <= may), "{program}");
                    has_latitude |= must != may;
                }
                assert!(!program.must_complete(GATES).contains(&false), "{program}");
            }
        }
        assert!(has_latitude);
    }
}
