//! What a running rule shares with its watchdog and its error callbacks.

use std::collections::VecDeque;
use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

use aql_core::{Dialect, Packet, PacketId};
use hsa_backend::{Buffer, QueueHandle, Signal};
use parking_lot::Mutex;

use super::Stop;
use crate::Failure;

/// Something that parks a queue or a kernel until the host lets go.
pub(super) enum Hold {
    /// With the value that releases it.
    Signal(Signal, i64),
    Flag(Buffer),
}

impl Hold {
    fn release(self) {
        match self {
            Self::Signal(gate, open) => gate.store(open),
            // Should this fail, the kernel gives up by its own clock.
            Self::Flag(flag) => drop(flag.write(0, &1_u32)),
        }
    }
}

struct Published {
    queue: u64,
    id: PacketId,
    packet: Packet,
    dialect: Dialect,
}

#[derive(Default)]
pub(crate) struct Pulse {
    /// Set by every turn of every wait, and cleared by the watchdog.
    pub(crate) has_beaten: AtomicBool,
    /// The name of the agent's runtime, once it is open.
    pub(crate) runtime: OnceLock<String>,
    pub(super) stopped: OnceLock<Stop>,
    holds: Mutex<Vec<Hold>>,
    published: Mutex<VecDeque<Published>>,
}

impl Pulse {
    const REMEMBERED: usize = 1024;
    const SHOWN: usize = 6;

    /// Ends the rule's waits. Only the first reason counts.
    pub(super) fn stop(&self, reason: Stop) {
        self.stopped.get_or_init(|| reason);
    }

    pub(super) fn hold(&self, hold: Hold) {
        self.holds.lock().push(hold);
    }

    pub(super) fn release(&self) {
        let holds = mem::take(&mut *self.holds.lock());
        holds.into_iter().for_each(Hold::release);
    }

    pub(super) fn record(&self, queue: &QueueHandle, id: PacketId, packet: Packet) {
        let (dialect, queue) = (queue.agent().info().limits.dialect, queue.descriptor().id.get());
        let mut published = self.published.lock();
        if published.len() == Self::REMEMBERED {
            published.pop_front();
        }
        published.push_back(Published { queue, id, packet, dialect });
    }

    /// The packets published around `focus`, or else the latest, decoded.
    pub(super) fn packets_around(&self, focus: Option<Packet>) -> Vec<String> {
        let published = self.published.lock();
        let at = published.iter().rposition(|entry| Some(entry.packet) == focus);
        let end = at.map_or(usize::MAX, |at| at + Self::SHOWN / 2).min(published.len());
        let describe = |index| {
            let Published { queue, id, packet, dialect } = &published[index];
            let mark = if Some(index) == at { " (this one)" } else { "" };
            format!("queue {queue}, packet {id}{mark}: {}", packet.decode(*dialect))
        };
        (end.saturating_sub(Self::SHOWN)..end).map(describe).collect()
    }

    /// Gives up on a rule that has been stuck in the agent for `limit`, and opens its gates.
    pub(crate) fn give_up(&self, limit: Duration) -> Failure {
        let mut failure = Failure::new(
            "every call into the agent returns",
            format_args!("one has not, after {limit:.1?}"),
        );
        failure.packets = self.packets_around(None);
        self.stop(Stop::Fail(Box::new(failure.clone()), None));

        // On another thread, as the agent may hang these calls too.
        let holds = mem::take(&mut *self.holds.lock());
        let (released, wait) = std::sync::mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            holds.into_iter().for_each(Hold::release);
            drop(released);
        });
        let _ = wait.recv_timeout(Duration::from_secs(1));
        failure
    }
}
