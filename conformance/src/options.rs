//! How the rules are run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use hsa_backend::Access;

/// How the rules are run. The default suits a real GPU.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) seed: u64,
    pub(crate) hazardous: bool,
    pub(crate) access: Access,
    pub(crate) kernels: Option<Arc<[u8]>>,
    pub(crate) interrupt: Arc<AtomicBool>,
    deadline_scale: f64,
    iteration_scale: f64,
    quiet: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            hazardous: false,
            access: Access::Runtime,
            kernels: None,
            interrupt: Arc::default(),
            deadline_scale: 1.0,
            iteration_scale: 1.0,
            quiet: None,
        }
    }
}

impl Options {
    /// The least and the greatest scale. Any other is brought within these.
    pub const SCALES: std::ops::RangeInclusive<f64> = 1e-4..=1e5;

    /// Seeds the rules' random pauses and data.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Also runs the rules that may hang or reset a GPU. A fault-proof agent always runs them.
    pub fn with_hazardous(self, hazardous: bool) -> Self {
        Self { hazardous, ..self }
    }

    /// How the rules reach indices and doorbells.
    pub fn with_access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Multiplies the 10 s that any one wait may take, and the quiet period of 50 ms.
    pub fn with_deadline_scale(self, scale: f64) -> Self {
        Self { deadline_scale: bounded(scale), ..self }
    }

    /// Multiplies how often rules repeat their work. They always do it twice.
    pub fn with_iteration_scale(self, scale: f64) -> Self {
        Self { iteration_scale: bounded(scale), ..self }
    }

    /// Sets how long a rule watches for what must not happen, whatever the deadline scale.
    pub fn with_quiet_period(self, quiet: Duration) -> Self {
        Self { quiet: Some(quiet), ..self }
    }

    /// Uses your own build of the suite's kernels: a code object, or an offload bundle.
    ///
    /// # Safety
    ///
    /// The rules load and run it, so it must be a faithful build of those kernels.
    pub unsafe fn with_kernels(self, code: impl Into<Arc<[u8]>>) -> Self {
        Self { kernels: Some(code.into()), ..self }
    }

    /// Once `flag` is set, a running rule opens its gates, drains its queues and ends as skipped.
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: flag, ..self }
    }

    /// How long any one wait may take.
    pub fn deadline(&self) -> Duration {
        Duration::from_secs(10).mul_f64(self.deadline_scale)
    }

    /// With a fiftieth of the deadline, and the same quiet period.
    pub(crate) fn hurried(&self) -> Self {
        let options = self.clone().with_quiet_period(self.quiet_period());
        options.with_deadline_scale(self.deadline_scale / 50.0)
    }

    pub(crate) fn quiet_period(&self) -> Duration {
        self.quiet.unwrap_or(Duration::from_millis(50).mul_f64(self.deadline_scale))
    }

    pub(crate) fn scaled(&self, iterations: u32) -> u32 {
        ((f64::from(iterations) * self.iteration_scale).ceil() as u32).max(2)
    }
}

fn bounded(scale: f64) -> f64 {
    // Unlike `clamp`, these leave no NaN.
    scale.max(*Options::SCALES.start()).min(*Options::SCALES.end())
}
