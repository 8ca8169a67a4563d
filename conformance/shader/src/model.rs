//! The GPUs whose code runs here.

use std::fmt;

use aql_core::GfxTarget;

/// The frequency by which `s_memtime` counts and `s_sleep` waits.
pub(crate) const SHADER_MHZ: u32 = 1500;

/// A GPU whose instruction set the interpreter knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Model {
    /// MI50, MI60 and Radeon VII.
    Gfx906,
    /// MI210 and MI250.
    Gfx90a,
    /// MI300 and MI325.
    Gfx942,
}

impl Model {
    /// Every model.
    pub const ALL: &[Self] = &[Self::Gfx906, Self::Gfx90a, Self::Gfx942];

    /// The model of a target, if it is one of these.
    pub const fn for_target(target: GfxTarget) -> Option<Self> {
        match (target.major(), target.minor(), target.stepping()) {
            (9, 0, 6) => Some(Self::Gfx906),
            (9, 0, 10) => Some(Self::Gfx90a),
            (9, 4, 2) => Some(Self::Gfx942),
            _ => None,
        }
    }

    /// Whether it has accumulation registers, packed work-item ids and preloaded kernargs.
    pub(crate) fn is_cdna(self) -> bool {
        self != Self::Gfx906
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gfx906 => "gfx906",
            Self::Gfx90a => "gfx90a",
            Self::Gfx942 => "gfx942",
        })
    }
}
