//! Changing a recorded step, for later submissions.

use std::mem;

use aql_core::Geometry;
use aql_core::kernarg::LaunchArgs;

use super::operation::{Access, Kind, Operation};
use super::recording::Recording;
use super::{Batch, StepId};
use crate::{Arg, LaunchError, Signal};

/// A patch takes the same time however long the batch is, and one that is refused changes nothing.
/// Earlier submissions keep what they had.
impl Batch {
    /// Replaces explicit argument `index` of the launch `step`.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), with the new argument.
    pub unsafe fn set_arg(
        &mut self,
        step: StepId,
        index: usize,
        arg: Arg<'_>,
    ) -> Result<(), LaunchError> {
        let Recording { operations, kernargs, .. } = &mut self.recording;
        let Some(Operation { kind: Kind::Launch(launch), accesses, .. }) = find(operations, step)
        else {
            return Err(LaunchError::NotALaunch);
        };
        let segment = &mut kernargs[launch.kernargs.clone()];
        launch.kernel.writer()?.patch(segment, index, arg, launch.kernel.info())?;
        let access = accesses.start + index;
        self.replace(step, access, Access::of(arg));
        Ok(())
    }

    /// Replaces the grid and the workgroup size of the launch `step`. Its hidden arguments follow.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), with the new geometry.
    pub unsafe fn set_geometry(
        &mut self,
        step: StepId,
        geometry: Geometry,
    ) -> Result<(), LaunchError> {
        self.reshape(step, |launch| launch.geometry = geometry)
    }

    /// Replaces the [dynamic group size](crate::Launch::with_dynamic_group_size) of the launch `step`.
    /// Its hidden arguments follow, and so does each [`Arg::GroupMemory`].
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), with the new size.
    pub unsafe fn set_dynamic_group_size(
        &mut self,
        step: StepId,
        bytes: u32,
    ) -> Result<(), LaunchError> {
        self.reshape(step, |launch| launch.dynamic_group_size = bytes)
    }

    /// Replaces signal `index` of those that `step` [completes](super::Step::signal).
    pub fn set_signal(
        &mut self,
        step: StepId,
        index: usize,
        signal: &Signal,
    ) -> Result<(), LaunchError> {
        self.replace_signal(step, index, Access::Completes(signal.clone()))
    }

    /// Replaces signal `index` of those that `step` [waits for](Self::wait_all).
    pub fn set_dependency(
        &mut self,
        step: StepId,
        index: usize,
        signal: &Signal,
    ) -> Result<(), LaunchError> {
        self.replace_signal(step, index, Access::WaitsFor(signal.clone()))
    }

    fn reshape(
        &mut self,
        step: StepId,
        change: impl FnOnce(&mut LaunchArgs),
    ) -> Result<(), LaunchError> {
        let Recording { operations, accesses, kernargs, .. } = &mut self.recording;
        let Some(Operation { kind: Kind::Launch(launch), accesses: own, .. }) =
            find(operations, step)
        else {
            return Err(LaunchError::NotALaunch);
        };
        let mut shape = launch.shape;
        change(&mut shape.hidden);
        let info = launch.kernel.info();
        shape.check(info)?;
        let writer = launch.kernel.writer()?;
        let sizes = accesses[own.clone()].iter().filter_map(Access::group_memory);
        let group_size = writer.group_size(&shape.hidden, sizes.clone())?;
        launch.dispatch = shape.dispatch(&launch.kernel, info, group_size, self.agent.limits())?;
        launch.shape = shape;
        writer.write_derived(&mut kernargs[launch.kernargs.clone()], &shape.hidden, sizes);
        self.cache.get_mut().patch(step.index);
        Ok(())
    }

    fn replace_signal(
        &mut self,
        step: StepId,
        index: usize,
        new: Access,
    ) -> Result<(), LaunchError> {
        let Recording { operations, accesses, .. } = &mut self.recording;
        let own = find(operations, step).ok_or(LaunchError::NoSuchStep)?.accesses.clone();
        let alike = own.filter(|&at| mem::discriminant(&accesses[at]) == mem::discriminant(&new));
        let no_such = || LaunchError::NoSuchSignal { index, count: alike.clone().count() };
        let access = alike.clone().nth(index).ok_or_else(no_such)?;
        self.replace(step, access, new);
        Ok(())
    }

    fn replace(&mut self, step: StepId, access: usize, new: Access) {
        let old = mem::replace(&mut self.recording.accesses[access], new);
        let cache = self.cache.get_mut();
        cache.patch(step.index);
        if !old.holds_the_same(&self.recording.accesses[access]) {
            cache.replace(&self.recording, &self.agent, step.index, access);
        }
    }
}

fn find(operations: &mut [Operation], step: StepId) -> Option<&mut Operation> {
    operations.get_mut(step.index).filter(|found| found.recorder == step.recorder)
}
