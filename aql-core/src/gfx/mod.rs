//! Kinds of agent, as far as they change what a packet means.

mod id;
mod table;

use core::{fmt, str::FromStr};

pub use id::TargetId;
pub use table::GfxProcessor;

/// The family of agents that a packet is meant for.
///
/// Decoding needs it because vendor format 3 has three meanings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Dialect {
    /// gfx8 and earlier, which run PM4 commands placed directly in a slot.
    Gfx8,
    /// gfx9 to gfx12.0, where format 3 means nothing.
    #[default]
    Gfx9,
    /// gfx12.5 and later, where format 3 is the extended dispatch.
    Gfx12_5,
    /// AMD's NPUs, whose vendor packets are kept as opaque bytes.
    Npu,
}

/// An AMD GPU's instruction set, such as `gfx90a`.
///
/// ```
/// use aql_core::{Dialect, GfxTarget};
///
/// let target: GfxTarget = "amdgcn-amd-amdhsa--gfx90a:xnack-".parse()?;
/// assert_eq!(target.to_string(), "gfx90a");
/// assert_eq!((target.dialect(), target.default_wave_size()), (Dialect::Gfx9, 64));
/// # Ok::<(), aql_core::ParseTargetError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GfxTarget {
    major: u8,
    minor: u8,
    stepping: u8,
}

impl GfxTarget {
    /// The target with this version: (9, 0, 10) is `gfx90a`. `None` if the major version is not
    /// from 6 to 99, or another part is more than one hexadecimal digit.
    pub const fn new(major: u8, minor: u8, stepping: u8) -> Option<Self> {
        match (major, minor, stepping) {
            (6..=99, 0..=15, 0..=15) => Some(Self { major, minor, stepping }),
            _ => None,
        }
    }

    /// The generation: 9 in `gfx942`.
    pub const fn major(self) -> u8 {
        self.major
    }

    /// The minor version: 4 in `gfx942`.
    pub const fn minor(self) -> u8 {
        self.minor
    }

    /// The stepping: 2 in `gfx942`.
    pub const fn stepping(self) -> u8 {
        self.stepping
    }

    /// How this GPU reads vendor packets.
    pub const fn dialect(self) -> Dialect {
        self.architecture().dialect
    }

    /// Whether AMD's own runtimes send it barrier-value packets: gfx90a, gfx94x and gfx95x.
    /// Other GPUs may run them, but no source says so.
    pub const fn supports_barrier_value(self) -> bool {
        self.architecture().barrier_value
    }

    /// The work-items in a wavefront, unless a kernel asks otherwise.
    pub const fn default_wave_size(self) -> u32 {
        self.architecture().wave_size
    }

    /// Whether its kernels see the host's writes to fine-grained memory only after an acquire of
    /// system scope, as on gfx1200, gfx1201 and gfx13.
    pub const fn caches_fine_grained_memory(self) -> bool {
        self.architecture().caches_fine_grained_memory
    }

    pub(crate) const fn architecture(self) -> &'static table::Architecture {
        table::architecture(self)
    }

    /// A number that grows with the version.
    const fn version(self) -> u32 {
        u32::from_be_bytes([0, self.major, self.minor, self.stepping])
    }

    const fn from_name(name: &str) -> Option<Self> {
        let [b'g' | b'G', b'f' | b'F', b'x' | b'X', major @ .., minor, stepping] = name.as_bytes()
        else {
            return None;
        };
        let major = match *major {
            [ones @ b'0'..=b'9'] => ones - b'0',
            [tens @ b'1'..=b'9', ones @ b'0'..=b'9'] => (tens - b'0') * 10 + (ones - b'0'),
            _ => return None,
        };
        match ((*minor as char).to_digit(16), (*stepping as char).to_digit(16)) {
            (Some(minor), Some(stepping)) => Self::new(major, minor as u8, stepping as u8),
            _ => None,
        }
    }
}

/// Text was not the name of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("expected the name of an AMD GPU, such as gfx906, gfx90a or gfx1100")]
#[non_exhaustive]
pub struct ParseTargetError;

impl FromStr for GfxTarget {
    type Err = ParseTargetError;

    /// Accepts a bare name, or a target id with its triple and features, which are dropped.
    /// `gfx1250-strict` has the version of `gfx1250`, and gives that.
    fn from_str(text: &str) -> Result<Self, ParseTargetError> {
        let name = TargetId::new(text).processor();
        let listed = || GfxProcessor::from_name(name)?.target();
        Self::from_name(name).or_else(listed).ok_or(ParseTargetError)
    }
}

impl fmt::Display for GfxTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gfx{}{:x}{:x}", self.major, self.minor, self.stepping)
    }
}

impl fmt::Debug for GfxTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
