//! The one table that gives each opcode its number, name, operands and meaning.
//!
//! A row is one call in one of this module's files. For arithmetic, its closure is the meaning,
//! and the closure's types are [the operands](crate::signature).

mod compare;
mod float;
mod integer;
mod memory;
pub(crate) mod refused;
mod scalar;

use std::sync::LazyLock;

use aql_core::FenceScope;
use rustc_hash::FxHashMap;

use crate::signature::{Function, MAX_SOURCES, Signature};
use crate::{AtomicWidth, Model};

/// The work-items in a wave.
pub(crate) const LANES: usize = 64;

/// One operand's bits in each lane.
pub(crate) type Lanes = [u64; LANES];

/// An encoding, as AMD's manuals name it. Each numbers its opcodes from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
}

pub(crate) struct Opcode {
    pub(crate) name: String,
    pub(crate) format: Format,
    pub(crate) meaning: Meaning,
    models: &'static [Model],
}

pub(crate) enum Meaning {
    Scalar(Signature, Box<ScalarFunction>),
    Control(Control),
    /// Loads this many dwords into scalar registers.
    ScalarLoad(usize),
    Vector(Signature, Form, Box<VectorFunction>),
    CrossLane(CrossLane),
    Memory(Access),
    /// Writes back or invalidates caches. On gfx942 the instruction gives the scope instead.
    Fence(FenceScope),
}

/// Gives the result and SCC.
pub(crate) type ScalarFunction = dyn Fn([u64; MAX_SOURCES]) -> (u64, bool) + Send + Sync;

/// Fills in the results, saturated if asked, and gives each lane's condition as a mask.
pub(crate) type VectorFunction =
    dyn Fn(&[Lanes; MAX_SOURCES], &mut Lanes, bool) -> u64 + Send + Sync;

/// How a vector opcode departs from applying its function to whole registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    /// It sees denormals in every mode.
    Unflushed,
    /// Its condition also goes to EXEC.
    SetsExec,
    /// `op_sel` picks halves of registers. A 16-bit result leaves the other half as it was.
    Halves,
    /// It runs twice, for the low and the high elements.
    Packed,
    /// Its sources are register pairs, of which `op_sel` picks one register.
    PackedMove,
    /// Each source is a single or a half. A half result goes to the low or the high half.
    Mixed {
        to_high: bool,
    },
    /// It moves from or to an accumulation register.
    Accumulator {
        from: bool,
        to: bool,
    },
}

/// A scalar opcode that does more than compute.
#[derive(Clone, Copy)]
pub(crate) enum Control {
    /// It only affects timing.
    Hint,
    End,
    Branch(Branch),
    Barrier,
    Sleep,
    Trap,
    Message,
    GetPc,
    SetPc,
    SwapPc,
    /// Saves EXEC, and sets it to this function of the source and EXEC.
    SaveExec(fn(u64, u64) -> u64),
    GetRegister,
    SetRegister,
    SetRegisterToLiteral,
    /// Moves this many dwords from a register that M0 is added to.
    MoveFromRelative(usize),
    MoveToRelative(usize),
    IndexingOn,
    IndexingOff,
    /// Reads a counter of this frequency, in MHz.
    Clock(u32),
}

#[derive(Clone, Copy)]
pub(crate) enum Branch {
    Always,
    Scc(bool),
    VccIsZero(bool),
    ExecIsZero(bool),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CrossLane {
    ReadFirst,
    Read,
    Write,
    Swap,
}

/// What each lane of a memory instruction does.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// With a `half`, the rest of the register stays as it was, or is cleared under SRAM ECC.
    Load {
        bytes: usize,
        is_signed: bool,
        half: Option<Half>,
    },
    Store {
        bytes: usize,
        half: Half,
    },
    /// Two elements, whose offsets count in `stride` elements.
    LoadTwo {
        bytes: usize,
        stride: u32,
    },
    StoreTwo {
        bytes: usize,
        stride: u32,
    },
    Atomic {
        width: AtomicWidth,
        operation: Atomic,
        returns: bool,
    },
    /// These use no memory. They move data between lanes.
    Swizzle,
    Permute,
    BackwardPermute,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Half {
    Low,
    High,
}

#[derive(Clone, Copy)]
pub(crate) enum Atomic {
    /// The new value, from the old one and the operand.
    Update(fn(u64, u64) -> u64),
    CompareSwap,
}

const BEFORE_GFX942: &[Model] = &[Model::Gfx906, Model::Gfx90a];
const SINCE_GFX90A: &[Model] = &[Model::Gfx90a, Model::Gfx942];
const ALL_BUT_GFX90A: &[Model] = &[Model::Gfx906, Model::Gfx942];
const GFX90A: &[Model] = &[Model::Gfx90a];
const GFX942: &[Model] = &[Model::Gfx942];

/// Models give some numbers to different opcodes.
#[derive(Default)]
struct Table(FxHashMap<(Format, u32), Vec<Opcode>>);

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for rows in [scalar::rows, integer::rows, float::rows, compare::rows, memory::rows] {
        rows(&mut table);
    }
    table
});

pub(crate) fn find(model: Model, format: Format, number: u32) -> Option<&'static Opcode> {
    TABLE.0.get(&(format, number))?.iter().find(|opcode| opcode.models.contains(&model))
}

pub(crate) fn names(model: Model) -> impl Iterator<Item = &'static str> {
    let opcodes = TABLE.0.values().flatten();
    opcodes.filter(move |opcode| opcode.models.contains(&model)).map(|opcode| &*opcode.name)
}

impl Table {
    fn row(&mut self, format: Format, number: u32, name: &str, meaning: Meaning) -> &mut Opcode {
        let opcode = Opcode { name: name.into(), format, meaning, models: Model::ALL };
        self.0.entry((format, number)).or_default().push_mut(opcode)
    }

    fn scalar<I, F: Function<I>>(&mut self, format: Format, number: u32, name: &str, function: F) {
        let apply = move |sources: [u64; MAX_SOURCES]| function.apply(|at| sources[at], false);
        self.row(format, number, name, Meaning::Scalar(F::SIGNATURE, Box::new(apply)));
    }

    fn vector<I, F: Function<I>>(
        &mut self,
        format: Format,
        number: u32,
        name: &str,
        function: F,
    ) -> &mut Opcode {
        let apply = move |sources: &[Lanes; MAX_SOURCES], results: &mut Lanes, clamp| {
            let mut conditions = 0;
            for lane in 0..LANES {
                let (result, condition) = function.apply(|at| sources[at][lane], clamp);
                results[lane] = result;
                conditions |= u64::from(condition) << lane;
            }
            conditions
        };
        self.row(format, number, name, Meaning::Vector(F::SIGNATURE, Form::Plain, Box::new(apply)))
    }
}

impl Opcode {
    fn on(&mut self, models: &'static [Model]) -> &mut Self {
        self.models = models;
        self
    }

    fn form(&mut self, new: Form) -> &mut Self {
        if let Meaning::Vector(_, form, _) = &mut self.meaning {
            *form = new;
        }
        self
    }
}
