//! A batch's steps by their position, for graphs and the verifier.

use super::operation::{Access, Kind};
use super::{Batch, Step, StepId};
use crate::race::Use;
use crate::{Agent, Buffer, Error};

impl Batch {
    pub(crate) fn agent(&self) -> &Agent {
        &self.agent
    }

    pub(crate) fn step_count(&self) -> usize {
        self.recording.operations.len()
    }

    /// The most slots that it can take: a queue may add a closing marker, and a barrier for buffered `printf`.
    pub(crate) fn most_slots(&self) -> usize {
        let prints = self.recording.needs.as_ref().is_some_and(|needs| !needs.printf.is_empty());
        self.len() + 1 + usize::from(prints)
    }

    /// `None` if the step is another batch's.
    pub(crate) fn position_of(&self, step: StepId) -> Option<usize> {
        let found = self.recording.operations.get(step.index)?;
        (found.recorder == step.recorder).then_some(step.index)
    }

    pub(crate) fn id_at(&self, index: usize) -> StepId {
        StepId { recorder: self.recording.operations[index].recorder, index }
    }

    /// There must be one.
    pub(crate) fn last_step(&mut self) -> Step<'_> {
        let id = self.id_at(self.step_count() - 1);
        Step::new(self.edit(), id)
    }

    pub(crate) fn first_packet_at(&self, index: usize) -> usize {
        self.recording.operations[index].first_packet
    }

    pub(crate) fn label_at(&self, index: usize) -> Option<&str> {
        self.recording.labels.get(self.first_packet_at(index))
    }

    /// The name of the step's kernel, or the kind of its packet.
    pub(crate) fn name_at(&self, index: usize) -> &str {
        self.recording.operations[index].kind.name()
    }

    /// The buffers that a step touches. It counts as writing each that it is not known only to read.
    pub(crate) fn buffers_at(&self, index: usize) -> impl Iterator<Item = (&Buffer, Use)> {
        let operation = &self.recording.operations[index];
        let read_only: &[usize] = match &operation.kind {
            Kind::Launch(launch) => &launch.kernel.info().read_only_args,
            _ => &[],
        };
        let is_wait = matches!(operation.kind, Kind::WaitAll | Kind::WaitAny);
        let accesses = self.recording.accesses_of(operation);
        let args = accesses.iter().position(|it| it.kernel().is_some()).unwrap_or(0);
        accesses.iter().enumerate().filter_map(move |(position, access)| match access {
            Access::Reads(buffer) => Some((buffer, Use::Read)),
            Access::Writes(buffer) => Some((buffer, Use::Write)),
            Access::Buffer(buffer) if !is_wait => {
                let only_reads = position < args && read_only.contains(&position);
                Some((buffer, if only_reads { Use::Read } else { Use::Write }))
            }
            _ => None,
        })
    }

    /// Refuses what a submission would: a kernel, a buffer or a signal that is another agent's.
    pub(crate) fn check_usable(&self) -> Result<(), Error> {
        self.recording.accesses.iter().try_for_each(|access| access.check_usable_by(&self.agent))
    }

    /// Adds a copy of a step of `other`, with its label and the default order and fences.
    pub(crate) fn append(&mut self, other: &Self, index: usize) -> Step<'_> {
        let (own, theirs) = (&mut self.recording, &other.recording);
        let operation = &theirs.operations[index];
        let mut kind = operation.kind.clone();
        if let Kind::Launch(launch) = &mut kind {
            let writer = launch.kernel.writer().expect("the launch was recorded with it");
            let start = own.kernargs.len().next_multiple_of(writer.align);
            own.kernargs.resize(start, 0);
            own.kernargs.extend_from_slice(&theirs.kernargs[launch.kernargs.clone()]);
            own.kernarg_align = own.kernarg_align.max(writer.align);
            if writer.hidden.has_work(&launch.supplied) {
                let needs = own.needs.get_or_insert_default();
                writer.hidden.add_needs(&own.kernargs[start..], &launch.supplied, needs);
            }
            launch.kernargs = start..own.kernargs.len();
        }
        let step = self.push(kind, theirs.accesses_of(operation).iter().cloned());
        match other.label_at(index) {
            Some(label) => step.label(label),
            None => step,
        }
    }
}
