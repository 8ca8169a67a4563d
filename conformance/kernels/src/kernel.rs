//! The list of kernels, and the ways to tell which one a dispatch means.

use aql_core::{DeviceAddress, KernelObject};

/// One of the suite's kernels. [`args`](crate::args) says what each does.
///
/// A workgroup may have up to 1,024 work-items unless stated, and the last one may be partial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kernel {
    /// `nop` has no arguments and does nothing.
    Nop = 1,
    /// `fill`; see [`Fill`](crate::args::Fill).
    Fill = 2,
    /// `echo`; see [`Echo`](crate::args::Echo).
    Echo = 3,
    /// `copy`; see [`CopyWords`](crate::args::CopyWords).
    Copy = 4,
    /// `vector_add`; see [`VectorAdd`](crate::args::VectorAdd).
    VectorAdd = 5,
    /// `spin`; see [`Spin`](crate::args::Spin).
    Spin = 6,
    /// `signal_wait`; see [`SignalWait`](crate::args::SignalWait).
    SignalWait = 7,
    /// `signal_add`; see [`SignalAdd`](crate::args::SignalAdd).
    SignalAdd = 8,
    /// `lds`; see [`Lds`](crate::args::Lds).
    Lds = 9,
    /// `scratch_small`, with 256 private bytes; see [`Scratch`](crate::args::Scratch).
    ScratchSmall = 10,
    /// `scratch_medium`, with 1 KiB.
    ScratchMedium = 11,
    /// `scratch_large`, with 4 KiB.
    ScratchLarge = 12,
    /// `trap` raises an exception. It has no explicit arguments, but on gfx8 it has hidden ones.
    Trap = 13,
}

/// A kernel's code holds this plus its number, as a literal among its first instructions.
const TAG: u32 = 0x5a91_c700;
/// Where a kernel descriptor holds the distance from itself to the code.
const ENTRY_OFFSET: u64 = 16;
/// Entry points are aligned to this, so that many bytes hold no part of another kernel.
const ENTRY_ALIGN: usize = 256;

impl Kernel {
    /// Every kernel, in order of number.
    pub const ALL: &[Self] = &[
        Self::Nop,
        Self::Fill,
        Self::Echo,
        Self::Copy,
        Self::VectorAdd,
        Self::Spin,
        Self::SignalWait,
        Self::SignalAdd,
        Self::Lds,
        Self::ScratchSmall,
        Self::ScratchMedium,
        Self::ScratchLarge,
        Self::Trap,
    ];

    /// Its name in the code objects.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Nop => "nop",
            Self::Fill => "fill",
            Self::Echo => "echo",
            Self::Copy => "copy",
            Self::VectorAdd => "vector_add",
            Self::Spin => "spin",
            Self::SignalWait => "signal_wait",
            Self::SignalAdd => "signal_add",
            Self::Lds => "lds",
            Self::ScratchSmall => "scratch_small",
            Self::ScratchMedium => "scratch_medium",
            Self::ScratchLarge => "scratch_large",
            Self::Trap => "trap",
        }
    }

    /// The kernel of that name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kernel| kernel.name() == name)
    }

    /// Its number, which is not 0 and never changes.
    pub const fn number(self) -> u32 {
        self as u32
    }

    /// The kernel of that number.
    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(usize::try_from(number.checked_sub(1)?).ok()?).copied()
    }

    /// The length of its private array, in 32-bit words.
    pub const fn scratch_words(self) -> u32 {
        match self {
            Self::ScratchSmall => 64,
            Self::ScratchMedium => 256,
            Self::ScratchLarge => 1024,
            _ => 0,
        }
    }

    /// Tells which kernel, if any, is loaded behind a dispatch's `kernel_object`.
    ///
    /// `read` fills a buffer from the agent's memory. It is asked for a field of the descriptor and
    /// then for the first 256 bytes of the code. Any build of the suite's source is recognised.
    pub fn recognize<E>(
        kernel_object: KernelObject,
        mut read: impl FnMut(DeviceAddress, &mut [u8]) -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        let descriptor = kernel_object.get();
        let mut distance = [0; 8];
        read(DeviceAddress::new(descriptor.wrapping_add(ENTRY_OFFSET)), &mut distance)?;
        let mut code = [0; ENTRY_ALIGN];
        let entry = descriptor.wrapping_add_signed(i64::from_le_bytes(distance));
        read(DeviceAddress::new(entry), &mut code)?;
        let mut words = code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        Ok(words.find_map(|word| Self::from_number(word.wrapping_sub(TAG))))
    }
}
