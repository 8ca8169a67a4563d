//! Each kernel's explicit arguments, in order, and what it does with them.
//!
//! A struct's bytes are the start of the kernarg block. Addresses are the agent's, and the buffers
//! hold little-endian 32-bit words unless stated. Only [`Fill`] and [`Echo`] have a use for more
//! than one axis.

use zerocopy::little_endian::{I64, U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

macro_rules! wire {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C)]
        $item
    )*};
}

wire! {
    /// `fill`: the work-item at (x, y, z) adds 1 to `cells[x + y * row + z * plane]`.
    ///
    /// Pitches wider than the grid leave guard cells around it. A work-item whose cell would lie
    /// outside the buffer takes the last one, so a grid that is too large does no harm. The
    /// addition is not atomic: dispatches that share a cell need the barrier bit and fences.
    pub struct Fill {
        /// The cells.
        pub cells: U64,
        /// How many there are.
        pub count: U32,
        /// The cells from one y to the next.
        pub row: U32,
        /// The cells from one z to the next.
        pub plane: U32,
    }

    /// `echo`: the grid's last work-item writes an [`Echoed`].
    ///
    /// Hidden arguments follow these, and make the kernarg block 296 bytes long.
    pub struct Echo {
        /// Where to write, aligned to 8 bytes.
        pub out: U64,
        /// Four arguments of 64 bits, which can be anything.
        pub values: [U64; 4],
    }

    /// What `echo` saw.
    pub struct Echoed {
        /// [`Echo::values`].
        pub values: [U64; 4],
        /// The dispatch id, which is the packet's id.
        pub packet_id: U64,
        /// The packet behind the dispatch pointer. Its first four bytes may be retired already.
        pub packet: [u8; 64],
        /// The id of the last workgroup.
        pub group_id: [U32; 3],
        /// The id of the last work-item within it.
        pub local_id: [U32; 3],
        /// The hidden arguments.
        pub hidden: Hidden,
    }

    /// The start of the hidden arguments of code object versions 5 and 6.
    pub struct Hidden {
        /// The whole workgroups along each axis.
        pub block_count: [U32; 3],
        /// The workgroup size.
        pub group_size: [U16; 3],
        /// The size of the partial workgroup on each axis, or 0.
        pub remainder: [U16; 3],
        /// Bytes that belong to no argument.
        pub reserved: [u8; 16],
        /// OpenCL's global offset.
        pub global_offset: [U64; 3],
        /// The number of dimensions.
        pub grid_dims: U16,
        /// Bytes that belong to no argument.
        pub padding: [u8; 6],
    }

    /// `copy`: work-item x copies word x, if `x < count`.
    pub struct CopyWords {
        /// The destination.
        pub to: U64,
        /// The source.
        pub from: U64,
        /// The number of words.
        pub count: U32,
    }

    /// `vector_add`: work-item x sets `sum[x] = a[x] + b[x]`, if `x < count`. All are `f32`.
    pub struct VectorAdd {
        /// The first addend.
        pub a: U64,
        /// The second addend.
        pub b: U64,
        /// The result.
        pub sum: U64,
        /// The number of elements.
        pub count: U32,
    }

    /// `spin`: the grid's first work-item waits until a word is not 0.
    ///
    /// Both words are reached by system-scope atomics, so they must be in fine-grained memory.
    pub struct Spin {
        /// The word to watch.
        pub flag: U64,
        /// A word that takes each [`WaitStatus`] in turn.
        pub status: U64,
        /// When to give up, at most 1,000,000. A GPU with a slow clock takes up to four times as long.
        pub timeout_ms: U32,
    }

    /// `signal_wait`: the grid's first work-item polls a signal until it equals `value`.
    pub struct SignalWait {
        /// The signal's handle.
        pub signal: U64,
        /// The value to wait for.
        pub value: I64,
        /// As [`Spin::status`].
        pub status: U64,
        /// As [`Spin::timeout_ms`].
        pub timeout_ms: U32,
    }

    /// `signal_add`: every work-item adds to a signal, atomically and at system scope.
    ///
    /// It raises no interrupt, so poll the signal or wait for the dispatch to complete.
    pub struct SignalAdd {
        /// The signal's handle.
        pub signal: U64,
        /// What each work-item adds.
        pub amount: I64,
    }

    /// `lds`: each workgroup writes its own pattern to all its group memory, and reads it back.
    ///
    /// As on a GPU, words beyond the packet's group size do not keep what is written to them.
    pub struct Lds {
        /// One word for each workgroup: how many words kept the pattern. That should be
        /// [`Lds::FIXED_WORDS`] + `dynamic_words`.
        pub intact: U64,
        /// A dynamic shared pointer: the offset of the dynamic part, after the fixed part.
        pub dynamic: U32,
        /// The length of the dynamic part, from 0 to 65,536.
        pub dynamic_words: U32,
        /// Varies the pattern, so that what an earlier dispatch left does not count.
        pub seed: U32,
    }

    /// `scratch_small`, `scratch_medium` and `scratch_large`: each work-item writes its own pattern
    /// to a private array, and reads it back. A workgroup has at most 64 work-items.
    pub struct Scratch {
        /// One word for each work-item of the grid: how many words kept the pattern. That should
        /// be [`Kernel::scratch_words`](crate::Kernel::scratch_words).
        pub intact: U64,
        /// As [`Lds::seed`].
        pub seed: U32,
    }
}

impl Lds {
    /// The length of the fixed part of the group memory.
    pub const FIXED_WORDS: u32 = 256;
}

/// The values of the status word of `spin` and `signal_wait`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum WaitStatus {
    /// The kernel has started.
    Waiting = 1,
    /// It saw what it was waiting for, and ended.
    Released = 2,
    /// It gave up, and ended.
    TimedOut = 3,
}
