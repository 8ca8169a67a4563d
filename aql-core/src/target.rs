//! Kinds of agent, as far as they change what a packet means.

use core::{fmt, str::FromStr};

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
        match (self.major, self.minor) {
            (..=8, _) => Dialect::Gfx8,
            (9..=11, _) | (12, ..=4) => Dialect::Gfx9,
            _ => Dialect::Gfx12_5,
        }
    }

    /// Whether AMD's own runtimes send it barrier-value packets: gfx90a, gfx94x and gfx95x.
    /// Other GPUs may run them, but no source says so.
    pub const fn supports_barrier_value(self) -> bool {
        matches!((self.major, self.minor, self.stepping), (9, 0, 10) | (9, 4 | 5, _))
    }

    /// The work-items in a wavefront, unless a kernel asks otherwise.
    pub const fn default_wave_size(self) -> u32 {
        if self.major >= 10 { 32 } else { 64 }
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
    fn from_str(text: &str) -> Result<Self, ParseTargetError> {
        let text = text.strip_prefix("amdgcn-amd-amdhsa--").unwrap_or(text);
        let name = text.split_once(':').map_or(text, |(name, _features)| name);
        parse_name(name.as_bytes()).ok_or(ParseTargetError)
    }
}

fn parse_name(name: &[u8]) -> Option<GfxTarget> {
    let digit = |byte: &u8, radix| char::from(*byte).to_digit(radix).map(|digit| digit as u8);
    let (prefix, version) = name.split_at_checked(3)?;
    let (major, minor, stepping) = match version {
        [major, minor, stepping] => (digit(major, 10)?, minor, stepping),
        [tens @ b'1'..=b'9', ones, minor, stepping] => {
            (digit(tens, 10)? * 10 + digit(ones, 10)?, minor, stepping)
        }
        _ => return None,
    };
    GfxTarget::new(major, digit(minor, 16)?, digit(stepping, 16)?)
        .filter(|_| prefix.eq_ignore_ascii_case(b"gfx"))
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
