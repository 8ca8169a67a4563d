//! Target names, and which agents can run the code built for one.

use std::fmt;

use super::{CodeObjectError, Version};

const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// What a code object was built for, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
///
/// A feature that the name leaves out may have either setting on the agent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target(String);

impl Target {
    pub(super) fn new(name: String) -> Self {
        Self(name)
    }

    /// Version 3 states its target only in the ELF header, and fixes every feature.
    pub(super) fn from_elf_flags(flags: u32, version: Version) -> Result<Self, CodeObjectError> {
        if version != Version::V3 {
            return Err(CodeObjectError::malformed("its metadata names no target"));
        }
        let machine = flags & 0xff;
        let (_, processor, features) =
            V3_PROCESSORS.iter().find(|(known, ..)| *known == machine).ok_or_else(|| {
                CodeObjectError::malformed(format!("version 3 has no processor {machine:#x}"))
            })?;
        let mut name = format!("{TRIPLE}{processor}");
        for (bit, feature) in [(SRAMECC, ":sramecc"), (XNACK, ":xnack")] {
            if features & bit != 0 {
                name.extend([feature, if flags & bit != 0 { "+" } else { "-" }]);
            }
        }
        Ok(Self(name))
    }

    /// The whole name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The processor, such as `gfx90a` or `gfx11-generic`.
    pub fn processor(&self) -> &str {
        split(&self.0).0
    }

    /// Whether the code runs on `isa`, with or without its triple.
    ///
    /// Only a feature that both names state can disagree.
    pub fn runs_on(&self, isa: &str) -> bool {
        let (processor, mut features) = split(&self.0);
        let (agent, agent_features) = split(isa);
        let opposite = |a: &str, b: &str| {
            a != b && a.trim_end_matches(['+', '-']) == b.trim_end_matches(['+', '-'])
        };
        (processor == agent || generic_members(processor).contains(&agent))
            && !features.any(|ours| agent_features.clone().any(|theirs| opposite(ours, theirs)))
    }

    /// Greater for the better of two targets that both run on an agent.
    pub(super) fn specificity(&self) -> impl Ord + use<> {
        let (processor, features) = split(&self.0);
        (generic_members(processor).is_empty(), features.count())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A name's processor and features.
fn split(name: &str) -> (&str, impl Iterator<Item = &str> + Clone) {
    // The triple's last part, the environment, is empty or "unknown".
    let rest = name.strip_prefix("amdgcn-amd-amdhsa-").and_then(|rest| rest.split_once('-'));
    let mut parts = rest.map_or(name, |(_, target)| target).split(':');
    (parts.next().unwrap_or_default(), parts)
}

#[rustfmt::skip]
fn generic_members(processor: &str) -> &'static [&'static str] {
    match processor {
        "gfx9-generic" => &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
        "gfx9-4-generic" => &["gfx942", "gfx950"],
        "gfx10-1-generic" => &["gfx1010", "gfx1011", "gfx1012", "gfx1013"],
        "gfx10-3-generic" => &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
        "gfx11-generic" => &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"],
        "gfx12-generic" => &["gfx1200", "gfx1201"],
        _ => &[],
    }
}

const XNACK: u32 = 0x100;
const SRAMECC: u32 = 0x200;
const BOTH: u32 = XNACK | SRAMECC;

/// The machine number, name and features of each processor that LLVM 17, the last to write
/// version 3, knew.
#[rustfmt::skip]
const V3_PROCESSORS: &[(u32, &str, u32)] = &[
    (0x22, "gfx700", 0), (0x23, "gfx701", 0), (0x24, "gfx702", 0), (0x25, "gfx703", 0),
    (0x26, "gfx704", 0), (0x3b, "gfx705", 0),
    (0x28, "gfx801", XNACK), (0x29, "gfx802", 0), (0x2a, "gfx803", 0), (0x3c, "gfx805", 0),
    (0x2b, "gfx810", XNACK),
    (0x2c, "gfx900", XNACK), (0x2d, "gfx902", XNACK), (0x2e, "gfx904", XNACK), (0x2f, "gfx906", BOTH),
    (0x30, "gfx908", BOTH), (0x31, "gfx909", XNACK), (0x3f, "gfx90a", BOTH), (0x32, "gfx90c", XNACK),
    (0x40, "gfx940", BOTH), (0x4b, "gfx941", BOTH), (0x4c, "gfx942", BOTH),
    (0x33, "gfx1010", XNACK), (0x34, "gfx1011", XNACK), (0x35, "gfx1012", XNACK), (0x42, "gfx1013", XNACK),
    (0x36, "gfx1030", 0), (0x37, "gfx1031", 0), (0x38, "gfx1032", 0), (0x39, "gfx1033", 0),
    (0x3e, "gfx1034", 0), (0x3d, "gfx1035", 0), (0x45, "gfx1036", 0),
    (0x41, "gfx1100", 0), (0x46, "gfx1101", 0), (0x47, "gfx1102", 0), (0x44, "gfx1103", 0),
    (0x43, "gfx1150", 0), (0x4a, "gfx1151", 0),
];

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(code: &str, isa: &str) -> bool {
        Target::new(format!("{TRIPLE}{code}")).runs_on(&format!("{TRIPLE}{isa}"))
    }

    #[test]
    fn a_stated_feature_must_agree() {
        assert!(runs("gfx942", "gfx942:sramecc+:xnack-"));
        assert!(runs("gfx942:xnack-", "gfx942:sramecc+:xnack-"));
        assert!(runs("gfx942:xnack+", "gfx942"));
        assert!(!runs("gfx942:xnack+", "gfx942:sramecc+:xnack-"));
        assert!(!runs("gfx942:sramecc-:xnack-", "gfx942:sramecc+:xnack-"));
    }

    #[test]
    fn only_a_generic_target_covers_other_processors() {
        assert!(!runs("gfx1030", "gfx1031"));
        assert!(runs("gfx10-3-generic", "gfx1031"));
        assert!(runs("gfx9-generic:xnack-", "gfx906:sramecc+:xnack-"));
        assert!(!runs("gfx9-generic:xnack+", "gfx906:sramecc+:xnack-"));
        assert!(!runs("gfx9-generic", "gfx90a"));
    }

    #[test]
    fn version_3_fixes_the_features_that_the_processor_has() {
        let name = |flags| Target::from_elf_flags(flags, Version::V3).map(|target| target.0);
        assert_eq!(name(0x22f).unwrap(), "amdgcn-amd-amdhsa--gfx906:sramecc+:xnack-");
        assert_eq!(name(0x2a).unwrap(), "amdgcn-amd-amdhsa--gfx803");
        assert!(name(0xff).is_err());
    }
}
