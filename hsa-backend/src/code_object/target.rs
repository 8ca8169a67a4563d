//! Target names, and which agents can run the code built for one.

use std::fmt;

use aql_core::{GfxProcessor, TargetId};

use super::{CodeObjectError, Version};

const TRIPLE: &str = "amdgcn-amd-amdhsa--";
/// Real names have fewer than 100 bytes. A listing repeats the name for each kernel.
const MAX_LENGTH: usize = 256;
/// The version of its generic processor in which every GPU so far has joined it.
const FIRST_GENERIC_VERSION: u8 = 1;

/// What a code object was built for, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
///
/// A feature that the name leaves out may have either setting on the agent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target(String);

impl Target {
    /// The target that the metadata states. Assembly and version 3 state one only in `e_flags`.
    pub(super) fn of_code_object(
        stated: Option<String>,
        flags: u32,
        version: Version,
    ) -> Result<Self, CodeObjectError> {
        let [machine, features, _, generic_version] = flags.to_le_bytes();
        let processor = GfxProcessor::from_elf_machine(machine);
        if processor.is_some_and(|processor| is_generic(processor.name()))
            && generic_version < FIRST_GENERIC_VERSION
        {
            return Err(CodeObjectError::malformed("its generic version is 0, which no GPU runs"));
        }
        match (stated, processor) {
            (Some(name), _) if name.len() > MAX_LENGTH => Err(CodeObjectError::malformed(format!(
                "the name of its target is longer than {MAX_LENGTH} bytes"
            ))),
            (Some(name), _) => Ok(Self(name)),
            (None, Some(processor)) => Ok(Self::from_flags(processor, features, version)),
            (None, None) => Err(CodeObjectError::UnknownProcessor { machine }),
        }
    }

    fn from_flags(processor: GfxProcessor, bits: u8, version: Version) -> Self {
        let mut name = format!("{TRIPLE}{}", processor.name());
        for &feature in processor.features() {
            // xnack has the first place in the flags, and sramecc the second.
            let place = u8::from(feature == "sramecc");
            let setting = match version {
                Version::V3 => ["-", "+"][usize::from(bits >> place & 1)],
                // 0 is "unsupported", and 1 is "either".
                _ => ["", "", "-", "+"][usize::from(bits >> (2 * place) & 3)],
            };
            if !setting.is_empty() {
                name.extend([":", feature, setting]);
            }
        }
        Self(name)
    }

    /// The target in a container's id for an entry, if it is an AMD GPU.
    pub(super) fn of_entry(id: &str) -> Option<Self> {
        let id = TargetId::new(id);
        let features: String = id.features().flat_map(|feature| [":", feature]).collect();
        let name = format!("{TRIPLE}{}{features}", id.processor());
        id.processor().starts_with("gfx").then_some(Self(name))
    }

    /// The whole name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The processor, such as `gfx90a` or `gfx11-generic`.
    pub fn processor(&self) -> &str {
        TargetId::new(&self.0).processor()
    }

    /// Whether the code runs on `isa`, with or without its triple, and in either case.
    ///
    /// Only a feature that both names state can disagree.
    pub fn runs_on(&self, isa: &str) -> bool {
        let isa = isa.to_ascii_lowercase();
        let agent = TargetId::new(&isa);
        let code = TargetId::new(&self.0);
        let generic = GfxProcessor::from_name(agent.processor()).and_then(|gpu| gpu.generic());
        let opposite = |a: &str, b: &str| {
            a != b && a.trim_end_matches(['+', '-']) == b.trim_end_matches(['+', '-'])
        };
        (code.processor() == agent.processor() || Some(code.processor()) == generic)
            && !code.features().any(|ours| agent.features().any(|theirs| opposite(ours, theirs)))
    }

    pub(crate) fn is_generic(&self) -> bool {
        is_generic(self.processor())
    }

    /// Greater for the better of two targets that both run on an agent.
    pub(super) fn specificity(&self) -> impl Ord + use<> {
        (!self.is_generic(), TargetId::new(&self.0).features().count())
    }
}

fn is_generic(processor: &str) -> bool {
    processor.ends_with("-generic")
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(code: &str, isa: &str) -> bool {
        Target(format!("{TRIPLE}{code}")).runs_on(&format!("{TRIPLE}{isa}"))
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
        assert!(runs("gfx11-generic", "gfx1154") && !runs("gfx11-generic", "gfx1170"));
        assert!(runs("gfx11-7-generic", "gfx1172") && runs("gfx13-generic", "gfx1310"));
        assert!(runs("gfx12-5-generic", "gfx1251") && !runs("gfx12-generic", "gfx1250"));
    }

    #[test]
    fn either_name_may_have_the_new_triple() {
        let new = "amdgpu9.50-amd-amdhsa-unknown-gfx950";
        assert!(Target(new.into()).runs_on("amdgcn-amd-amdhsa--gfx950:xnack-"));
        assert!(Target(format!("{TRIPLE}gfx9-4-generic")).runs_on(new));
        assert!(!Target(new.into()).runs_on("gfx942"));
    }

    #[test]
    fn the_flags_give_the_target_that_the_metadata_leaves_out() {
        let name = |flags, version| Target::of_code_object(None, flags, version).map(|name| name.0);
        for (flags, version, expected) in [
            (0x22f, Version::V3, "gfx906:sramecc+:xnack-"),
            (0x2a, Version::V3, "gfx803"),
            (0x54c, Version::V5, "gfx942"),
            (0xe4c, Version::V4, "gfx942:sramecc+:xnack-"),
            (0x74f, Version::V5, "gfx950:xnack+"),
            (0x0100_0054, Version::V6, "gfx11-generic"),
        ] {
            assert_eq!(name(flags, version), Ok(format!("{TRIPLE}{expected}")));
        }
        assert_eq!(
            name(0xff, Version::V5),
            Err(CodeObjectError::UnknownProcessor { machine: 0xff })
        );
        assert!(name(0x54, Version::V6).unwrap_err().to_string().contains("generic version is 0"));
    }
}
