//! A stream's recent launches. Programs run the same kernels over the same grids again and again, and
//! such a launch needs only its explicit arguments checked and written.

use std::hash::BuildHasher;

use aql_core::AgentLimits;
use rustc_hash::FxBuildHasher;

use super::{Dispatch, Launch, LaunchError, Shape};
use crate::kernel::KernelSerial;

const ENTRIES: usize = 128;
/// Few kernels have more, so a launch seldom allocates.
const USUAL_KERNARG_BYTES: usize = 512;

/// A launch has one place here, and takes it from whatever was there.
pub(crate) struct LaunchCache(Box<[Entry; ENTRIES]>);

struct Entry {
    /// `None` unless the rest is right for these, but for the explicit arguments.
    key: Option<(KernelSerial, Shape)>,
    dispatch: Dispatch,
    kernargs: Vec<u8>,
}

impl LaunchCache {
    pub(crate) fn new() -> Self {
        let kernargs = || Vec::with_capacity(USUAL_KERNARG_BYTES);
        Self(Box::new(std::array::from_fn(|_| Entry {
            key: None,
            dispatch: Dispatch::NONE,
            kernargs: kernargs(),
        })))
    }

    /// Does what [`Launch::prepare`] does, and gives the kernargs. The caller may add the hidden
    /// arguments that come last. `limits` must always be the same.
    #[inline(always)]
    pub(crate) fn prepare(
        &mut self,
        launch: &Launch<'_>,
        limits: &AgentLimits,
    ) -> Result<(&Dispatch, &mut [u8]), LaunchError> {
        let (serial, writer) = (launch.kernel.serial(), launch.kernel.writer()?);
        let [x, y, _] = launch.shape.hidden.geometry.grid_size();
        let entry = &mut self.0[FxBuildHasher.hash_one((serial, x, y)) as usize % ENTRIES];
        let is_plain = launch.packed.is_none() && writer.is_plain(launch.supplied);
        let is_known = matches!(&entry.key, Some((kernel, shape)) if *kernel == serial && *shape == launch.shape);
        if !(is_plain && is_known && writer.try_write_args(&mut entry.kernargs, launch.args)) {
            entry.fill(launch, limits)?;
            entry.key = is_plain.then_some((serial, launch.shape));
        }
        Ok((&entry.dispatch, &mut entry.kernargs))
    }
}

impl Entry {
    #[inline(never)]
    fn fill(&mut self, launch: &Launch<'_>, limits: &AgentLimits) -> Result<(), LaunchError> {
        self.key = None;
        self.kernargs.clear();
        self.kernargs.resize(launch.kernel.writer()?.len, 0);
        self.dispatch = launch.prepare(&mut self.kernargs, limits)?;
        Ok(())
    }
}
