//! A dispatch in progress: decides which workgroups run.

use std::collections::VecDeque;
use std::fmt;

use aql_core::Workgroups;

use crate::execute::Buffers;
use crate::launch::{Setup, work_items};
use crate::table::LANES;
use crate::workgroup::{Program, Resident};
use crate::{Fault, Instruction, Launch, Machine};

/// Workgroups can wait for each other if they have no more waves than this in all.
const RESIDENT_WAVES: usize = 256;

/// How far a call of [`Execution::run`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Progress {
    /// Every workgroup has ended.
    Done,
    /// There is more to do at once.
    Running,
    /// Each wave that has started is in `s_sleep`, or waits for one that is.
    Sleeping,
}

/// One dispatch of a kernel. Dropping it stops the kernel.
///
/// Workgroups start one after another. If one is still running at the end of its turn, the next
/// starts beside it, so that they can wait for each other.
pub struct Execution {
    program: Program,
    unstarted: Workgroups,
    resident: VecDeque<Resident>,
    capacity: usize,
    ended: Option<Resident>,
}

impl Execution {
    /// Prepares a launch. It reads any preloaded kernargs, and runs nothing yet.
    pub fn new(launch: Launch, machine: &mut dyn Machine) -> Result<Self, Fault> {
        let setup = Setup::new(launch, machine).map_err(Fault::at_launch)?;
        let waves = (work_items(setup.geometry.workgroup_size()) as usize).div_ceil(LANES);
        Ok(Self {
            unstarted: setup.geometry.workgroups(),
            program: Program { setup, code: Default::default(), buffers: Buffers::new() },
            resident: VecDeque::new(),
            capacity: RESIDENT_WAVES / waves,
            ended: None,
        })
    }

    /// Runs at most `budget` instructions, each for one wave. Do not call it again after a fault.
    pub fn run(&mut self, machine: &mut dyn Machine, mut budget: u32) -> Result<Progress, Fault> {
        let mut sleepers = 0;
        while budget > 0 {
            if self.resident.is_empty() {
                self.start_next()?;
            }
            let Some(mut workgroup) = self.resident.pop_front() else {
                return Ok(Progress::Done);
            };
            let progress = workgroup.run(&mut self.program, machine, &mut budget)?;
            if progress == Progress::Done {
                self.ended = Some(workgroup);
                continue;
            }
            self.resident.push_back(workgroup);
            if self.resident.len() < self.capacity {
                self.start_next()?;
            }
            sleepers += usize::from(progress == Progress::Sleeping);
            if sleepers >= self.resident.len() {
                return Ok(Progress::Sleeping);
            }
        }
        Ok(Progress::Running)
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.program.code.values()
    }

    fn start_next(&mut self) -> Result<(), Fault> {
        if let Some(place) = self.unstarted.next() {
            self.resident.push_back(Resident::start(
                &self.program.setup,
                place,
                self.ended.take(),
            )?);
        }
        Ok(())
    }
}

impl fmt::Debug for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Execution").field(&self.program.setup.launch).finish()
    }
}
