//! What differs between GPUs. A new GPU is one more row of [`PROCESSORS`].
//!
//! A test compares each row that clang knows with what clang emits and refuses.

use super::{Dialect, GfxTarget};

/// What several GPUs have in common.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Architecture {
    pub dialect: Dialect,
    pub wave_size: u32,
    pub group_segment_max_size: u32,
    /// The most scratch memory of a wavefront, divided by `wave_size`.
    pub private_segment_max_size: u32,
    pub workgroup_max_count: [u32; 3],
    pub barrier_value: bool,
    pub caches_fine_grained_memory: bool,
}

const KIB: u32 = 1024;

const GFX6: Architecture = Architecture {
    dialect: Dialect::Gfx8,
    wave_size: 64,
    group_segment_max_size: 32 * KIB,
    private_segment_max_size: 131_056,
    workgroup_max_count: [u32::MAX; 3],
    barrier_value: false,
    caches_fine_grained_memory: false,
};
const GFX7: Architecture = Architecture { group_segment_max_size: 64 * KIB, ..GFX6 };
const GFX9: Architecture = Architecture { dialect: Dialect::Gfx9, ..GFX7 };
const GFX90A: Architecture = Architecture { barrier_value: true, ..GFX9 };
const GFX950: Architecture = Architecture { group_segment_max_size: 160 * KIB, ..GFX90A };
const GFX10: Architecture =
    Architecture { wave_size: 32, private_segment_max_size: 262_112, ..GFX9 };
const GFX11: Architecture = Architecture { private_segment_max_size: 262_136, ..GFX10 };
const GFX12: Architecture = Architecture {
    private_segment_max_size: 2_097_144,
    // A workgroup's y and z ids share one 32-bit register.
    workgroup_max_count: [u32::MAX, 65_535, 65_535],
    caches_fine_grained_memory: true,
    ..GFX11
};
const GFX12_5: Architecture = Architecture {
    dialect: Dialect::Gfx12_5,
    group_segment_max_size: 320 * KIB,
    caches_fine_grained_memory: false,
    ..GFX12
};
const GFX13: Architecture = Architecture {
    group_segment_max_size: 192 * KIB,
    // AMD reports that a gfx1310 reads stale host memory after an acquire of agent scope.
    caches_fine_grained_memory: true,
    ..GFX12_5
};

const NONE: &[&str] = &[];
const XNACK: &[&str] = &["xnack"];
const BOTH: &[&str] = &["sramecc", "xnack"];

/// The GPUs in the order of their versions, and then the generic processors.
#[rustfmt::skip]
const PROCESSORS: &[GfxProcessor] = &[
    gpu("gfx600",  0x20, NONE,  &GFX6,    None),
    gpu("gfx601",  0x21, NONE,  &GFX6,    None),
    gpu("gfx602",  0x3a, NONE,  &GFX6,    None),
    gpu("gfx700",  0x22, NONE,  &GFX7,    None),
    gpu("gfx701",  0x23, NONE,  &GFX7,    None),
    gpu("gfx702",  0x24, NONE,  &GFX7,    None),
    gpu("gfx703",  0x25, NONE,  &GFX7,    None),
    gpu("gfx704",  0x26, NONE,  &GFX7,    None),
    gpu("gfx705",  0x3b, NONE,  &GFX7,    None),
    gpu("gfx801",  0x28, XNACK, &GFX7,    None),
    gpu("gfx802",  0x29, NONE,  &GFX7,    None),
    gpu("gfx803",  0x2a, NONE,  &GFX7,    None),
    gpu("gfx805",  0x3c, NONE,  &GFX7,    None),
    gpu("gfx810",  0x2b, XNACK, &GFX7,    None),
    gpu("gfx900",  0x2c, XNACK, &GFX9,    Some("gfx9-generic")),
    gpu("gfx902",  0x2d, XNACK, &GFX9,    Some("gfx9-generic")),
    gpu("gfx904",  0x2e, XNACK, &GFX9,    Some("gfx9-generic")),
    gpu("gfx906",  0x2f, BOTH,  &GFX9,    Some("gfx9-generic")),
    gpu("gfx908",  0x30, BOTH,  &GFX9,    None),
    gpu("gfx909",  0x31, XNACK, &GFX9,    Some("gfx9-generic")),
    gpu("gfx90a",  0x3f, BOTH,  &GFX90A,  None),
    gpu("gfx90c",  0x32, XNACK, &GFX9,    Some("gfx9-generic")),
    gpu("gfx940",  0x40, BOTH,  &GFX90A,  None),
    gpu("gfx941",  0x4b, BOTH,  &GFX90A,  None),
    gpu("gfx942",  0x4c, BOTH,  &GFX90A,  Some("gfx9-4-generic")),
    gpu("gfx950",  0x4f, BOTH,  &GFX950,  Some("gfx9-4-generic")),
    gpu("gfx1010", 0x33, XNACK, &GFX10,   Some("gfx10-1-generic")),
    gpu("gfx1011", 0x34, XNACK, &GFX10,   Some("gfx10-1-generic")),
    gpu("gfx1012", 0x35, XNACK, &GFX10,   Some("gfx10-1-generic")),
    gpu("gfx1013", 0x42, XNACK, &GFX10,   Some("gfx10-1-generic")),
    gpu("gfx1030", 0x36, NONE,  &GFX10,   Some("gfx10-3-generic")),
    gpu("gfx1031", 0x37, NONE,  &GFX10,   Some("gfx10-3-generic")),
    gpu("gfx1032", 0x38, NONE,  &GFX10,   Some("gfx10-3-generic")),
    gpu("gfx1033", 0x39, NONE,  &GFX10,   Some("gfx10-3-generic")),
    gpu("gfx1034", 0x3e, NONE,  &GFX10,   Some("gfx10-3-generic")),
    gpu("gfx1035", 0x3d, NONE,  &GFX10,   Some("gfx10-3-generic")),
    gpu("gfx1036", 0x45, NONE,  &GFX10,   Some("gfx10-3-generic")),
    gpu("gfx1100", 0x41, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1101", 0x46, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1102", 0x47, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1103", 0x44, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1150", 0x43, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1151", 0x4a, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1152", 0x55, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1153", 0x58, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1154", 0x57, NONE,  &GFX11,   Some("gfx11-generic")),
    gpu("gfx1170", 0x5d, NONE,  &GFX11,   Some("gfx11-7-generic")),
    gpu("gfx1171", 0x5e, NONE,  &GFX11,   Some("gfx11-7-generic")),
    gpu("gfx1172", 0x5c, NONE,  &GFX11,   Some("gfx11-7-generic")),
    gpu("gfx1200", 0x48, NONE,  &GFX12,   Some("gfx12-generic")),
    gpu("gfx1201", 0x4e, NONE,  &GFX12,   Some("gfx12-generic")),
    gpu("gfx1250", 0x49, BOTH,  &GFX12_5, Some("gfx12-5-generic")),
    // The first silicon of gfx1250, which has code objects of its own.
    gpu("gfx1250", 0xeb, BOTH,  &GFX12_5, Some("gfx12-5-generic")).renamed("gfx1250-strict"),
    gpu("gfx1251", 0x5a, BOTH,  &GFX12_5, Some("gfx12-5-generic")),
    gpu("gfx1310", 0x50, NONE,  &GFX13,   Some("gfx13-generic")),
    generic("gfx9-generic",    0x51, XNACK),
    generic("gfx9-4-generic",  0x5f, BOTH),
    generic("gfx10-1-generic", 0x52, XNACK),
    generic("gfx10-3-generic", 0x53, NONE),
    generic("gfx11-generic",   0x54, NONE),
    generic("gfx11-7-generic", 0x62, NONE),
    generic("gfx12-generic",   0x59, NONE),
    generic("gfx12-5-generic", 0x5b, BOTH),
    generic("gfx13-generic",   0x63, NONE),
];

const fn gpu(
    name: &'static str,
    elf_machine: u8,
    features: &'static [&'static str],
    architecture: &'static Architecture,
    generic: Option<&'static str>,
) -> GfxProcessor {
    let target = GfxTarget::from_name(name).expect("a row names a GPU");
    GfxProcessor { name, elf_machine, features, generic, gpu: Some((target, architecture)) }
}

const fn generic(
    name: &'static str,
    elf_machine: u8,
    features: &'static [&'static str],
) -> GfxProcessor {
    GfxProcessor { name, elf_machine, features, generic: None, gpu: None }
}

/// A GPU that is not in the table is taken to be like the last one before it.
pub(super) const fn architecture(target: GfxTarget) -> &'static Architecture {
    let mut found = &GFX6;
    let mut rows = PROCESSORS;
    while let [GfxProcessor { gpu: Some((known, architecture)), .. }, rest @ ..] = rows
        && known.version() <= target.version()
    {
        found = architecture;
        rows = rest;
    }
    found
}

/// What LLVM can compile for: a GPU such as `gfx1100`, or a generic processor such as
/// `gfx11-generic`, whose code runs on several.
///
/// ```
/// use aql_core::GfxProcessor;
///
/// let processor = GfxProcessor::from_elf_machine(0x4c).unwrap();
/// assert_eq!(processor.name(), "gfx942");
/// assert_eq!(processor.generic(), Some("gfx9-4-generic"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GfxProcessor {
    name: &'static str,
    elf_machine: u8,
    features: &'static [&'static str],
    generic: Option<&'static str>,
    gpu: Option<(GfxTarget, &'static Architecture)>,
}

impl GfxProcessor {
    /// The processor of this name, in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        PROCESSORS.iter().find(|row| row.name.eq_ignore_ascii_case(name)).copied()
    }

    /// The processor that the low byte of a code object's `e_flags` stands for.
    pub fn from_elf_machine(machine: u8) -> Option<Self> {
        PROCESSORS.iter().find(|row| row.elf_machine == machine).copied()
    }

    /// Its name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Which of the features `sramecc` and `xnack` it has, in that order.
    pub const fn features(&self) -> &'static [&'static str] {
        self.features
    }

    /// The generic processor whose code also runs on this one.
    pub const fn generic(&self) -> Option<&'static str> {
        self.generic
    }

    /// Its version, unless it is a generic processor.
    pub(super) fn target(&self) -> Option<GfxTarget> {
        self.gpu.map(|(target, _)| target)
    }

    const fn renamed(self, name: &'static str) -> Self {
        Self { name, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_can_be_found() {
        for row in PROCESSORS {
            assert_eq!(GfxProcessor::from_name(row.name), Some(*row));
            assert_eq!(GfxProcessor::from_elf_machine(row.elf_machine), Some(*row));
            assert_eq!(row.name.parse().ok(), row.target());
            assert!(row.generic.is_none_or(|name| GfxProcessor::from_name(name).is_some()));
            assert!(row.gpu.is_none_or(|(target, stated)| architecture(target) == stated));
        }
    }
}
