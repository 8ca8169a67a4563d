//! The GPU models on offer.

use std::str::FromStr;

use aql_core::{AgentLimits, GfxTarget};

/// A GPU, named as a compiler target is: `gfx90a:sramecc+:xnack-`.
///
/// Any processor from gfx9 on is accepted, so that a runtime can be shown one it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Model {
    pub(crate) target: GfxTarget,
    pub(crate) sramecc: bool,
    pub(crate) xnack: bool,
}

impl Model {
    pub(crate) const GFX906: Self =
        Self { target: GfxTarget::new(9, 0, 6).unwrap(), sramecc: false, xnack: false };

    pub(crate) const COMPUTE_UNITS: u32 = 4;

    /// The driver's `gfx_target_version`.
    pub(crate) fn target_version(self) -> u32 {
        let parts = [self.target.major(), self.target.minor(), self.target.stepping()];
        parts.into_iter().fold(0, |version, part| version * 100 + u32::from(part))
    }

    /// gfx94x and gfx95x.
    pub(crate) fn is_mi300_class(self) -> bool {
        self.target.major() == 9 && self.target.minor() >= 4
    }

    /// The command processor's firmware version. From 177 on gfx94x and from 24 on gfx95x, ROCr
    /// counts on asynchronous scratch reclaim, which the emulator lacks.
    pub(crate) fn firmware_version(self) -> u32 {
        match (self.target.major(), self.target.minor()) {
            (9, 4) => 176,
            (9, 5) => 23,
            _ => 500,
        }
    }

    /// Its `AMDGPU_FAMILY_*`, without which ROCr's image library aborts.
    pub(crate) fn family(self) -> u32 {
        match (self.target.major(), self.target.minor()) {
            (9, _) => 141,
            (10, _) => 143,
            (11, ..5) => 145,
            (11, _) => 150,
            _ => 152,
        }
    }

    /// The most queues that the driver gives one process.
    pub(crate) fn max_queues(self) -> u32 {
        if self.is_mi300_class() { 255 } else { 127 }
    }

    pub(crate) fn limits(self) -> AgentLimits {
        let mut limits = AgentLimits::for_target(self.target);
        // It is the runtime that refuses too much scratch.
        limits.private_segment_max_size = u32::MAX;
        limits.extended_dispatch = false;
        limits
    }
}

impl FromStr for Model {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        // libhsakmt keeps the major version in six bits.
        let target =
            text.parse().ok().filter(|target: &GfxTarget| (9..64).contains(&target.major()));
        let mut model = Self { target: target.ok_or(())?, ..Self::GFX906 };
        for feature in text.split(':').skip(1) {
            match feature {
                "sramecc+" | "sramecc-" => model.sramecc = feature.ends_with('+'),
                "xnack+" | "xnack-" => model.xnack = feature.ends_with('+'),
                _ => return Err(()),
            }
        }
        Ok(model)
    }
}

/// A GPU's position in the configured list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GpuIndex(pub(crate) usize);

impl GpuIndex {
    /// The most GPUs that a machine can have.
    pub(crate) const LIMIT: usize = 8;
    const FIRST_ID: u32 = 4660;
    const FIRST_RENDER_MINOR: u32 = 128;

    /// The number by which the topology and the ioctls name this GPU.
    pub(crate) fn id(self) -> u32 {
        Self::FIRST_ID + self.0 as u32
    }

    pub(crate) fn render_minor(self) -> u32 {
        Self::FIRST_RENDER_MINOR + self.0 as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_target_versions() {
        for (name, version) in [("gfx906", 90006), ("gfx90a", 90010), ("gfx1030", 100_300)] {
            assert_eq!(name.parse().map(Model::target_version), Ok(version));
        }
    }

    #[test]
    fn features_are_read() {
        let model: Model = "gfx942:sramecc+:xnack-".parse().unwrap();
        assert!(model.sramecc && !model.xnack);
    }

    #[test]
    fn malformed_and_old_targets_are_refused() {
        for name in ["", "gfx", "906", "gfx803", "gfx9é", "gfxa06", "gfx906:xnack", "gfx10300"] {
            assert!(name.parse::<Model>().is_err(), "{name}");
        }
    }
}
