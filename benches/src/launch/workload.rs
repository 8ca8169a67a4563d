//! What both sides launch, and what it must leave in memory.

use aql_core::TargetId;

/// The launches in one timed burst, and in a recording.
pub(super) const LAUNCHES: usize = 256;
/// The work-items in a workgroup. The host's cost does not depend on it, and the emulator's does.
pub(super) const WORKGROUP: u32 = 4;
/// The 32-bit words in each buffer.
pub(super) const WORDS: usize = 8;

/// The launches of a recording that are patched. Each gets two new arguments and a new grid, so
/// that HIP needs the fewest calls for 48 arguments and 24 grids.
pub(super) fn patched() -> impl ExactSizeIterator<Item = usize> {
    (0..24).map(|layer| layer * 10)
}

/// What is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Workload {
    /// Launches, one by one.
    Launch,
    /// A replay of recorded launches.
    Replay,
    /// Patches, and then a replay.
    PatchedReplay,
}

/// The buffer, the count and the grid of a launch. A patch changes all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// Every launch starts as this.
    Narrow,
    Wide,
}

impl Shape {
    pub(super) const ALL: [Self; 2] = [Self::Narrow, Self::Wide];

    pub(super) fn other(self) -> Self {
        match self {
            Self::Narrow => Self::Wide,
            Self::Wide => Self::Narrow,
        }
    }

    pub(super) fn workgroups(self) -> u32 {
        match self {
            Self::Narrow => 1,
            Self::Wide => 2,
        }
    }

    /// The kernel's `count`. Each of these cells gets 1 from a launch.
    pub(super) fn cells(self) -> u32 {
        self.workgroups() * WORKGROUP
    }

    /// What this shape's buffer holds after one burst for each of `patches`.
    pub(super) fn cells_after(self, patches: &[Self]) -> [u32; WORDS] {
        let unpatched = if self == Self::Narrow { LAUNCHES - patched().len() } else { 0 };
        let in_burst = |&patch| unpatched + if self == patch { patched().len() } else { 0 };
        let launches: usize = patches.iter().map(in_burst).sum();
        std::array::from_fn(|word| if word < self.cells() as usize { launches as u32 } else { 0 })
    }
}

/// The code objects for one GPU.
#[derive(Clone, Copy)]
pub(super) struct Code {
    /// It has `fill`, with four explicit arguments and the hidden ones. See `kernel/fill.cl`.
    pub(super) fill: &'static [u8],
    /// It has the conformance suite's `spin`.
    pub(super) spin: &'static [u8],
}

macro_rules! built_for {
    ($($processor:literal)*) => {
        [$(($processor, include_bytes!(concat!("../../kernel/code-objects/", $processor, ".hsaco")))),*]
    };
}

static FILL: &[(&str, &[u8])] = &built_for!(
    "gfx906" "gfx908" "gfx90a" "gfx942" "gfx950" "gfx1030"
    "gfx1100" "gfx1101" "gfx1102" "gfx1150" "gfx1151" "gfx1200" "gfx1201"
);

impl Code {
    pub(super) fn for_isa(isa: &str) -> Option<Self> {
        let wanted = TargetId::new(isa).processor();
        let (_, fill) = FILL.iter().find(|(processor, _)| *processor == wanted)?;
        Some(Self { fill, spin: aql_kernels::code_object(isa)? })
    }
}

#[cfg(test)]
mod tests {
    use hsa_backend::code_object::CodeObject;

    use super::*;

    #[test]
    fn the_kernel_has_four_explicit_arguments_and_hidden_ones() {
        for (processor, bytes) in FILL {
            let code = CodeObject::select(bytes, processor).unwrap();
            let [kernel] = code.kernels() else { panic!("{processor} has other kernels") };
            let hidden = kernel.args.iter().filter(|arg| arg.kind.is_hidden()).count();
            assert_eq!(kernel.args.len() - hidden, 4, "{processor}");
            assert!(hidden >= 12, "{processor} has {hidden} hidden arguments");
        }
    }
}
