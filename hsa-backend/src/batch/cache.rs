//! What a batch has been lowered to, kept so that a replay redoes only what was patched.
//!
//! Kernargs must not change while they are in flight. So a batch that is patched and submitted again
//! before it has finished has several copies of its commands, which take turns.

use parking_lot::Mutex;

use super::lowered::{Commands, Lowered};
use super::pool::Pool;
use super::recording::Recording;
use super::resources::Resources;
use super::retired::Retired;
use super::reuse::Pooled;
use crate::launch::Environment;
use crate::{Agent, SubmitError};

/// A batch with more in flight than this is lowered anew.
const MAX_COPIES: usize = 16;

/// Counts a batch's patches.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Version(u64);

#[derive(Default)]
pub(super) struct Cache {
    version: Version,
    /// For each operation, the version of its latest patch. It is empty if there are no copies.
    patched: Vec<Version>,
    /// Each with the version that it has, the latest last. They keep nothing alive but their memory.
    copies: Vec<(Pooled<Commands>, Version)>,
    resources: Option<Pooled<Mutex<Resources>>>,
    retired: Retired,
}

impl Cache {
    pub(super) fn clear(&mut self) {
        self.patched.clear();
        self.copies.clear();
        self.resources = None;
    }

    /// Drops no handle that `recording` does not hold too, so it may be called under a lock.
    pub(super) fn lower(
        &mut self,
        recording: &Recording,
        agent: &Agent,
        pool: &Pool,
        environment: Option<Environment>,
    ) -> Result<Lowered, SubmitError> {
        let resources = match &mut self.resources {
            Some(kept) => kept,
            none => none.insert(pool.resources(|empty| recording.hold(agent, empty))?),
        };
        let resources = resources.clone();
        let commands = match self.update_a_copy(recording, agent, environment.as_ref())? {
            Some(commands) => commands,
            None => {
                let (len, align) = (recording.kernargs.len(), recording.kernarg_align);
                pool.commands(agent, len, align, |empty| {
                    recording.lower(agent, environment, empty)
                })?
            }
        };
        if self.copies.len() == MAX_COPIES {
            self.copies.remove(0);
        }
        self.copies.push((commands.clone(), self.version));
        self.patched.resize(recording.operations.len(), Version::default());
        Ok(Lowered { commands, resources, _retired: self.retired.clone() })
    }

    /// Takes out the latest copy for `environment` that is up to date or idle, and brings it up to date.
    fn update_a_copy(
        &mut self,
        recording: &Recording,
        agent: &Agent,
        environment: Option<&Environment>,
    ) -> Result<Option<Pooled<Commands>>, SubmitError> {
        let found = self.copies.iter_mut().rposition(|(commands, version)| {
            commands.environment.as_ref() == environment
                && (*version == self.version || commands.get_mut().is_some())
        });
        let Some((mut commands, version)) = found.map(|index| self.copies.remove(index)) else {
            return Ok(None);
        };
        if version != self.version
            && let Some(commands) = commands.get_mut()
        {
            // This look at each operation costs far less than copying its packet will.
            let stale = self.patched.iter().enumerate().filter(|(_, patch)| **patch > version);
            for (operation, _) in stale {
                recording.lower_again(operation, agent, commands)?;
            }
        }
        Ok(Some(commands))
    }

    /// Notes that the packets or the kernargs of `operation` have changed.
    #[inline]
    pub(super) fn patch(&mut self, operation: usize) {
        self.version.0 += 1;
        if let Some(latest) = self.patched.get_mut(operation) {
            *latest = self.version;
        }
    }

    /// Notes that `access`, which is one of `operation`'s, holds something else now. The old thing
    /// stays alive for no longer than it is in flight.
    pub(super) fn replace(
        &mut self,
        recording: &Recording,
        agent: &Agent,
        operation: usize,
        access: usize,
    ) {
        let Some(resources) = &self.resources else { return };
        if recording.accesses[access].check_usable_by(agent).is_err() {
            // The next submission holds all anew, and so reports the error.
            self.resources = None;
            return;
        }
        let old = recording.hold_again(operation, access, &mut resources.lock());
        self.retired.push(old);
    }
}
