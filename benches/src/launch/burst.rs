//! Timing a burst of launches in the same way for either side.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::Instant;

use aql_kernels::args::WaitStatus;

use super::workload::{LAUNCHES, Shape, WORDS, Workload};
use crate::measure::{median, per_packet};
use crate::{Error, TIMEOUT};

/// The bursts behind one gate, of which the median counts. The first finds the caches cold, and
/// HIP's first also wakes a thread, which is slow on the emulator.
const BURSTS: usize = 7;
/// When the kernel that holds the GPU back gives up.
pub(super) const GATE_TIMEOUT_MS: u32 = 10_000;
/// Where that kernel's `status` is in the gate's buffer. Its `flag` is the word before.
pub(super) const STATUS_OFFSET: usize = size_of::<u32>();

/// A buffer in fine-grained memory, as the host sees it.
pub(super) type Words = [AtomicU32; WORDS];

/// One library's way to do a workload.
pub(super) trait Side {
    fn gate(&self) -> &Words;

    fn cells(&self, shape: Shape) -> &Words;

    /// Launches `spin` on the gate, which holds back whatever is submitted next.
    fn hold(&mut self) -> Result<(), Error>;

    /// Gives the patched launches of the recording this shape.
    fn patch(&mut self, shape: Shape) -> Result<(), Error>;

    /// Submits one burst.
    fn submit(&mut self) -> Result<(), Error>;

    /// Waits until all that was submitted has run.
    fn synchronize(&mut self) -> Result<(), Error>;
}

/// Times a side's bursts while the GPU is held back, and checks what each one did.
pub(super) struct Bursts<S> {
    side: S,
    workload: Workload,
    /// The shape that the patched launches have now.
    patch: Shape,
}

impl<S: Side> Bursts<S> {
    pub(super) fn new(side: S, workload: Workload) -> Self {
        Self { side, workload, patch: Shape::Narrow }
    }

    /// The host's time for one launch of a burst.
    pub(super) fn time(&mut self) -> Result<f64, Error> {
        let buffers = [self.side.gate()].into_iter().chain(Shape::ALL.map(|s| self.side.cells(s)));
        buffers.flatten().for_each(|word| word.store(0, Release));
        self.side.hold()?;
        let timed = self.wait_until_held().and_then(|()| self.time_bursts());
        let was_held = self.is_held();
        let [flag, ..] = self.side.gate();
        flag.store(1, Release);
        self.side.synchronize()?;

        let (samples, patches) = timed?;
        if !was_held {
            return Err("the calls waited for the GPU, so their time is not the host's".into());
        }
        self.check_cells(&patches).map(|()| median(samples))
    }

    /// Gives each burst's time, and the shape that its patched launches had.
    fn time_bursts(&mut self) -> Result<(Vec<f64>, Vec<Shape>), Error> {
        (0..BURSTS).map(|_| Ok((self.time_burst()?, self.patch))).collect()
    }

    fn time_burst(&mut self) -> Result<f64, Error> {
        let start = Instant::now();
        if self.workload == Workload::PatchedReplay {
            self.patch = self.patch.other();
            self.side.patch(self.patch)?;
        }
        self.side.submit()?;
        Ok(per_packet(start.elapsed(), LAUNCHES))
    }

    fn is_held(&self) -> bool {
        let [_, status, ..] = self.side.gate();
        status.load(Acquire) == WaitStatus::Waiting as u32
    }

    fn wait_until_held(&self) -> Result<(), Error> {
        let start = Instant::now();
        while !self.is_held() {
            if start.elapsed() > TIMEOUT {
                return Err("the kernel that holds the GPU back did not start".into());
            }
            thread::yield_now();
        }
        Ok(())
    }

    fn check_cells(&self, patches: &[Shape]) -> Result<(), Error> {
        for shape in Shape::ALL {
            let found = self.side.cells(shape).each_ref().map(|cell| cell.load(Acquire));
            let expected = shape.cells_after(patches);
            if found != expected {
                return Err(format!("the launches counted {found:?}, not {expected:?}").into());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;
    use crate::launch::workload;

    #[derive(Clone, Copy, PartialEq)]
    enum Fault {
        LosesALaunch,
        IgnoresPatches,
        WaitsForTheGpu,
    }

    /// Does on the host what the kernels would.
    struct Model {
        fault: Option<Fault>,
        gate: Words,
        cells: [Words; 2],
        launches: [Shape; LAUNCHES],
    }

    impl Side for Model {
        fn gate(&self) -> &Words {
            &self.gate
        }

        fn cells(&self, shape: Shape) -> &Words {
            &self.cells[shape as usize]
        }

        fn hold(&mut self) -> Result<(), Error> {
            self.gate[1].store(WaitStatus::Waiting as u32, Relaxed);
            Ok(())
        }

        fn patch(&mut self, shape: Shape) -> Result<(), Error> {
            if self.fault != Some(Fault::IgnoresPatches) {
                workload::patched().for_each(|index| self.launches[index] = shape);
            }
            Ok(())
        }

        fn submit(&mut self) -> Result<(), Error> {
            if self.fault == Some(Fault::WaitsForTheGpu) {
                self.gate[1].store(WaitStatus::TimedOut as u32, Relaxed);
            }
            let lost = usize::from(self.fault == Some(Fault::LosesALaunch));
            for &shape in &self.launches[lost..] {
                for cell in &self.cells(shape)[..shape.cells() as usize] {
                    cell.fetch_add(1, Relaxed);
                }
            }
            Ok(())
        }

        fn synchronize(&mut self) -> Result<(), Error> {
            Ok(())
        }
    }

    #[test]
    fn a_lost_launch_a_lost_patch_and_a_wait_for_the_gpu_are_errors() {
        let two_gates = |fault| {
            let (gate, cells) = Default::default();
            let model = Model { fault, gate, cells, launches: [Shape::Narrow; LAUNCHES] };
            let mut bursts = Bursts::new(model, Workload::PatchedReplay);
            bursts.time().and_then(|_| bursts.time()).map(drop).map_err(|error| error.to_string())
        };
        assert_eq!(two_gates(None), Ok(()));
        assert!(two_gates(Some(Fault::LosesALaunch)).unwrap_err().contains("counted"));
        assert!(two_gates(Some(Fault::IgnoresPatches)).unwrap_err().contains("counted"));
        assert!(two_gates(Some(Fault::WaitsForTheGpu)).unwrap_err().contains("waited"));
    }
}
