//! The prebuilt code objects.

use aql_core::TargetId;

macro_rules! built_for {
    ($($processor:literal)*) => {
        [$(($processor, include_bytes!(concat!("../code-objects/", $processor, ".hsaco")))),*]
    };
}

static CODE_OBJECTS: &[(&str, &[u8])] = &built_for!(
    "gfx803" "gfx900" "gfx902" "gfx904" "gfx906" "gfx908" "gfx909" "gfx90a" "gfx90c"
    "gfx942" "gfx950" "gfx1010" "gfx1011" "gfx1012" "gfx1013"
    "gfx1030" "gfx1031" "gfx1032" "gfx1033" "gfx1034" "gfx1035" "gfx1036"
    "gfx1100" "gfx1101" "gfx1102" "gfx1103" "gfx1150" "gfx1151" "gfx1152" "gfx1153"
    "gfx1200" "gfx1201" "gfx1250" "gfx1251"
);

/// The processors that have a prebuilt code object.
pub fn processors() -> impl Iterator<Item = &'static str> {
    CODE_OBJECTS.iter().map(|(processor, _)| *processor)
}

/// The code object (version 5) with every kernel, for a processor or a full ISA name.
///
/// It suits any setting of `xnack` and `sramecc`.
///
/// ```
/// assert!(aql_kernels::code_object("gfx1100").is_some());
/// assert!(aql_kernels::code_object("amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-").is_some());
/// assert!(aql_kernels::code_object("gfx700").is_none());
/// ```
pub fn code_object(isa: &str) -> Option<&'static [u8]> {
    let wanted = TargetId::new(isa).processor();
    CODE_OBJECTS.iter().find(|(processor, _)| *processor == wanted).map(|(_, bytes)| *bytes)
}
