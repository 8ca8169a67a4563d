//! Runs the waves of one workgroup in turn, and holds them at barriers.

use std::collections::hash_map::Entry;

use aql_core::{DeviceAddress, Workgroup};
use rustc_hash::FxHashMap;

use crate::execute::{Buffers, Executor, LaneFault};
use crate::launch::{Setup, local_id, work_items};
use crate::table::LANES;
use crate::wave::{JUNK, State, Wave, lanes_in};
use crate::{Cause, DecodeError, Fault, Instruction, Machine, Model, Progress};

/// What the workgroups of a dispatch share.
pub(crate) struct Program {
    pub(crate) setup: Setup,
    /// Each instruction that a wave has reached, by its address.
    pub(crate) code: FxHashMap<u64, Instruction>,
    pub(crate) buffers: Box<Buffers>,
}

/// A workgroup that has started.
pub(crate) struct Resident {
    place: Workgroup,
    waves: Vec<Wave>,
    memory: Vec<u8>,
    /// The wave whose turn is next.
    turn: usize,
}

impl Resident {
    /// Starts the workgroup at `place`, in the storage of one that has ended if there is any.
    pub(crate) fn start(
        setup: &Setup,
        place: Workgroup,
        ended: Option<Self>,
    ) -> Result<Self, Fault> {
        let (mut waves, mut memory) = ended.map(|old| (old.waves, old.memory)).unwrap_or_default();
        waves.resize_with((work_items(place.size()) as usize).div_ceil(LANES), || setup.new_wave());
        memory.clear();
        memory.resize(setup.launch.packet.group_segment_size() as usize, JUNK);
        for (number, wave) in waves.iter_mut().enumerate() {
            setup.start(wave, place, number).map_err(Fault::at_launch)?;
        }
        Ok(Self { place, waves, memory, turn: 0 })
    }

    /// Runs until the workgroup ends, none of its waves can go on, or the budget is spent.
    pub(crate) fn run(
        &mut self,
        program: &mut Program,
        machine: &mut dyn Machine,
        budget: &mut u32,
    ) -> Result<Progress, Fault> {
        // A sleeping wave wakes only once in a call, so that one which polls does not spend it all.
        for wave in &mut self.waves {
            if matches!(wave.state, State::SleepingUntil(time) if time <= machine.now()) {
                wave.state = State::Running;
            }
        }
        loop {
            for _ in 0..self.waves.len() {
                if *budget == 0 {
                    return Ok(Progress::Running);
                }
                let number = self.turn;
                self.turn = (number + 1) % self.waves.len();
                self.run_wave(number, program, machine, budget)?;
            }
            let any = |wanted: fn(State) -> bool| self.waves.iter().any(|wave| wanted(wave.state));
            if any(|state| state == State::Running) {
                return Ok(Progress::Running);
            } else if any(|state| matches!(state, State::SleepingUntil(_))) {
                return Ok(Progress::Sleeping);
            } else if !any(|state| state == State::AtBarrier) {
                return Ok(Progress::Done);
            }
            // As on a GPU, a barrier does not wait for waves that have ended.
            for wave in self.waves.iter_mut().filter(|wave| wave.state == State::AtBarrier) {
                wave.state = State::Running;
            }
        }
    }

    fn run_wave(
        &mut self,
        number: usize,
        program: &mut Program,
        machine: &mut dyn Machine,
        budget: &mut u32,
    ) -> Result<(), Fault> {
        let launch = &program.setup.launch;
        let mut executor = Executor {
            model: launch.model,
            sramecc: launch.sramecc,
            wave: &mut self.waves[number],
            group: &mut self.memory,
            private_size: launch.packet.private_segment_size(),
            machine,
            buffers: &mut program.buffers,
        };
        while executor.wave.state == State::Running && *budget > 0 {
            *budget -= 1;
            let pc = executor.wave.pc;
            let outcome = match program.code.entry(pc) {
                Entry::Occupied(known) => executor.execute(known.get()),
                Entry::Vacant(new) => match fetch(launch.model, executor.machine, pc) {
                    Ok(instruction) => executor.execute(new.insert(instruction)),
                    Err(cause) => Err(cause.into()),
                },
            };
            if let Err(LaneFault { lane, cause }) = outcome {
                let lane = lane.or(lanes_in(executor.wave.exec()).next()).unwrap_or(0);
                let local = local_id(self.place, number * LANES + lane);
                let origin = self.place.origin();
                return Err(Fault {
                    work_item: std::array::from_fn(|axis| origin[axis].wrapping_add(local[axis])),
                    offset: pc.wrapping_sub(launch.entry()).cast_signed(),
                    instruction: program.code.get(&pc).map(Instruction::to_string),
                    cause,
                });
            }
        }
        Ok(())
    }
}

/// Reads a second word only if the instruction has one, since the code may end after the first.
fn fetch(model: Model, machine: &mut dyn Machine, pc: u64) -> Result<Instruction, Cause> {
    Cause::check_alignment(pc, 4)?;
    let mut read = |len| {
        let mut bytes = [0; 8];
        machine.fetch(DeviceAddress::new(pc), &mut bytes[..len]).map_err(Cause::Memory)?;
        Ok::<_, Cause>(Instruction::decode(model, &bytes[..len])?)
    };
    match read(4) {
        Err(Cause::Decode(DecodeError::Truncated)) => read(8),
        outcome => outcome,
    }
}
