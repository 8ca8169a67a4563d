//! One queue's stages as packets, with their barrier bits and fences.
//!
//! An acquire covers every launch that has not started, so one serves a whole stage. A release covers
//! only those that have finished. Launches that run together therefore need one each, unless a
//! marker or a later launch releases for them in time.

use std::mem;

use aql_core::FenceScope;

use super::ranks::{Rank, RankedStep};
use super::stages::Stage;
use super::{Command, Reason, Work};

/// If more launches than this would each release before one barrier, a marker does it for all.
const MOST_RELEASES: usize = 3;
/// The signals that one barrier packet can wait for.
const WAITS_PER_PACKET: usize = 5;

struct Writer<'a> {
    steps: &'a [RankedStep],
    lane: usize,
    transfer_lane: usize,
    commands: Vec<Command>,
    /// How many of the queue's stages are known to have finished.
    finished: usize,
    /// The launches that no barrier or marker follows yet, each by its command and its step.
    running: Vec<(usize, usize)>,
    /// How many transfers the latest system-scope acquire has seen, if there has been one.
    acquired_transfers: Option<usize>,
}

pub(super) fn commands(
    stages: &[Stage],
    lane: usize,
    transfer_lane: usize,
    steps: &[RankedStep],
) -> Vec<Command> {
    let mut writer = Writer {
        steps,
        lane,
        transfer_lane,
        commands: Vec::new(),
        finished: 0,
        running: Vec::new(),
        acquired_transfers: None,
    };
    for (before, stage) in stages.iter().enumerate() {
        writer.add_waits(stage);
        if stage.rank == Rank::LAST {
            writer.add_end(stage);
        } else {
            writer.add_launches(stage, before, stages.get(before + 1));
            writer.add_signal(stage, before);
        }
    }
    writer.commands
}

impl Writer<'_> {
    fn add_waits(&mut self, stage: &Stage) {
        for waits in stage.waits.chunks(WAITS_PER_PACKET) {
            self.push(Work::Wait(waits.into()));
        }
        self.finished = self.finished.max(stage.clock[self.lane]);
    }

    /// The queue has had `before` stages so far.
    fn add_launches(&mut self, stage: &Stage, before: usize, next: Option<&Stage>) {
        let Some(&first) = stage.steps.first() else { return };
        let need = stage.needs[self.lane];
        let mut barrier = None;
        if need.stages > self.finished {
            // If the next stage follows this one, this one has a release that covers all before it.
            let follows =
                |next: &Stage| next.clock[self.lane].max(next.needs[self.lane].stages) > before;
            let horizon = if next.is_none_or(follows) { stage.rank } else { Rank::LAST };
            barrier = self.release_running(horizon, need.reason);
            self.finished = before;
        }

        let transfers = stage.needs[self.transfer_lane].stages;
        let mut acquire = FenceScope::Agent;
        if self.acquired_transfers.is_none_or(|acquired| acquired < transfers) {
            self.acquired_transfers = Some(stage.clock[self.transfer_lane]);
            acquire = FenceScope::System;
        }
        for &step in &stage.steps {
            self.running.push((self.commands.len(), step));
            let launch = self.push(Work::Launch(step));
            if step == first {
                (launch.barrier, launch.acquire) = (barrier, acquire);
            }
        }
    }

    /// Releases the running launches that are needed by the rank `horizon`. It gives back the reason
    /// for a barrier, unless it has added a marker with one.
    fn release_running(&mut self, horizon: Rank, reason: Reason) -> Option<Reason> {
        let mut needed = mem::take(&mut self.running);
        needed.retain(|&(_, step)| self.steps[step].needed_at.is_some_and(|rank| rank <= horizon));
        if needed.len() > MOST_RELEASES {
            self.push_marker(reason).release = FenceScope::Agent;
            return None;
        }
        needed.iter().for_each(|&(command, _)| self.commands[command].release = FenceScope::Agent);
        Some(reason)
    }

    fn add_signal(&mut self, stage: &Stage, before: usize) {
        let Some(awaited) = stage.awaited else { return };
        // A launch's own signal says nothing of others that run beside it.
        if stage.steps.len() != 1 || self.finished < before {
            self.push_marker(awaited.reason);
            self.finished = before + 1;
        }
        let last = self.commands.last_mut().expect("it is the launch or the marker");
        (last.release, last.signal) = (awaited.scope, Some(awaited.signal));
        self.running.clear();
    }

    /// Ends the first queue with a packet that can report the end of all.
    fn add_end(&mut self, end: &Stage) {
        let can_report = |last: &Command| {
            !end.waits.is_empty() || (last.barrier.is_some() && last.signal.is_none())
        };
        if !self.commands.last().is_some_and(can_report) {
            self.push_marker(Reason::End);
        }
        let last = self.commands.last_mut().expect("there is the marker at least");
        last.barrier.get_or_insert(Reason::End);
        last.release = FenceScope::System;
    }

    fn push_marker(&mut self, reason: Reason) -> &mut Command {
        let marker = self.push(Work::Wait(Vec::new()));
        marker.barrier = Some(reason);
        marker
    }

    fn push(&mut self, work: Work) -> &mut Command {
        let (acquire, release) = (FenceScope::None, FenceScope::None);
        self.commands.push_mut(Command { work, barrier: None, acquire, release, signal: None })
    }
}
