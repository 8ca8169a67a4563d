//! Changing a step of a plan, for later replays.

use aql_core::Geometry;

use super::plan::{Plan, Planned};
use super::span::Span;
use super::span_index::SpanIndex;
use super::{Graph, Transfer};
use crate::copy::Source;
use crate::{Arg, Batch, Buffer, CopyError, Error, LaunchError, StepId};

/// What a patch of a buffer has done to a [`Plan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Patched {
    /// Its order and its fences still hold.
    InPlace,
    /// This patch, or one since the plan's last use, has made a step depend on another that it did
    /// not. The next use plans all steps again.
    NeedsPlanning,
}

/// A patch that is refused changes nothing. Earlier replays keep what they had.
impl Plan {
    /// Replaces explicit argument `index` of the launch `step`, as [`Batch::set_arg`] does.
    ///
    /// # Safety
    ///
    /// As for [`Graph::launch`], with the new argument.
    pub unsafe fn set_arg(
        &mut self,
        step: StepId,
        index: usize,
        arg: Arg<'_>,
    ) -> Result<Patched, LaunchError> {
        let position = self.graph.steps.position_of(step).ok_or(LaunchError::NotALaunch)?;
        // SAFETY: the caller's promise is passed on.
        let set = |batch: &mut Batch, step| unsafe { batch.set_arg(step, index, arg) };
        let Some(buffer) = arg.buffer() else {
            // The index may keep the span of a buffer that this replaces. That errs on the safe side.
            return self.patch_launch(step, set).map(|()| self.state());
        };
        self.may_be_unusable |= buffer.check_usable_by(self.graph.steps.agent()).is_err();
        self.move_spans(position, |plan| plan.patch_launch(step, set))
    }

    /// Replaces the grid and the workgroup size of the launch `step`, as [`Batch::set_geometry`] does.
    ///
    /// # Safety
    ///
    /// As for [`Graph::launch`], with the new geometry.
    pub unsafe fn set_geometry(
        &mut self,
        step: StepId,
        geometry: Geometry,
    ) -> Result<(), LaunchError> {
        // SAFETY: the caller's promise is passed on.
        self.patch_launch(step, |batch, step| unsafe { batch.set_geometry(step, geometry) })
    }

    /// Replaces the dynamic group size of the launch `step`, as [`Batch::set_dynamic_group_size`] does.
    ///
    /// # Safety
    ///
    /// As for [`Graph::launch`], with the new size.
    pub unsafe fn set_dynamic_group_size(
        &mut self,
        step: StepId,
        bytes: u32,
    ) -> Result<(), LaunchError> {
        // SAFETY: the caller's promise is passed on.
        self.patch_launch(step, |batch, step| unsafe { batch.set_dynamic_group_size(step, bytes) })
    }

    /// Makes the copy or fill `step` a copy of all of `from` to `to`.
    pub fn set_copy(&mut self, step: StepId, to: &Buffer, from: &Buffer) -> Result<Patched, Error> {
        let Graph { steps, transfers, .. } = &self.graph;
        let position = steps.position_of(step).filter(|it| transfers.contains_key(it));
        let position = position.ok_or(CopyError::NotACopy)?;
        let source = Source::Buffer(from.clone());
        source.check(steps.agent(), to)?;
        self.move_spans(position, |plan| {
            plan.graph.transfers.insert(position, Transfer { to: to.clone(), source });
            Ok(())
        })
    }

    fn patch_launch(
        &mut self,
        step: StepId,
        patch: impl Fn(&mut Batch, StepId) -> Result<(), LaunchError>,
    ) -> Result<(), LaunchError> {
        patch(&mut self.graph.steps, step)?;
        if let Some(Planned { launches, batches, .. }) = self.planned.get_mut()
            && let Some((queue, copy)) =
                self.graph.steps.position_of(step).and_then(|it| launches[it])
        {
            patch(&mut batches[queue], copy)?;
        }
        Ok(())
    }

    /// Makes a `change` to the spans of `step`, and forgets the schedule if that does not allow for it.
    fn move_spans<E>(
        &mut self,
        step: usize,
        change: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<Patched, E> {
        let old: Spans = self.graph.spans(step).collect();
        change(self)?;
        let new: Spans = self.graph.spans(step).collect();
        if self.planned.get_mut().is_some_and(|it| !it.allows(&self.graph, step, &old, &new)) {
            self.planned.take();
        }
        Ok(self.state())
    }

    fn state(&self) -> Patched {
        if self.planned.get().is_some() { Patched::InPlace } else { Patched::NeedsPlanning }
    }
}

/// Those of one step.
type Spans = smallvec::SmallVec<[Span; 8]>;

impl Planned {
    /// Notes the `new` spans of `step`, and says whether each step that they conflict with is one
    /// that `step` was planned to conflict with.
    fn allows(&mut self, graph: &Graph, step: usize, old: &[Span], new: &[Span]) -> bool {
        if let Some(index) = &mut self.index {
            old.iter().for_each(|span| index.remove(step, span));
            new.iter().for_each(|span| index.insert(step, span));
        }
        new.iter().filter(|span| !old.iter().any(|old| old.covers(span))).all(|span| {
            let index = self.index.get_or_insert_with(|| graph.span_index());
            let is_planned =
                |other| other == step || self.footprints.conflict(step, other).is_some();
            index.conflicting_steps(span).all(is_planned)
        })
    }
}

impl Graph {
    fn span_index(&self) -> SpanIndex {
        let mut index = SpanIndex::default();
        for step in 0..self.len() {
            self.spans(step).for_each(|span| index.insert(step, &span));
        }
        index
    }
}
