//! A decoded instruction: its opcode, and where its operands are.

use aql_core::FenceScope;

use crate::signature::{MAX_SOURCES, Signature};
use crate::table::{Access, Control, CrossLane, Form, Opcode, ScalarFunction, VectorFunction};
use crate::{DecodeError, Model};

/// One instruction. It displays in LLVM's syntax.
///
/// ```
/// use aql_shader::{Model, internals::Instruction};
///
/// let instruction = Instruction::decode(Model::Gfx942, &[0x06, 0x0f, 0x04, 0x02])?;
/// assert_eq!(instruction.to_string(), "v_add_f32_e32 v2, v6, v7");
/// # Ok::<(), aql_shader::internals::DecodeError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Instruction {
    pub(crate) opcode: &'static Opcode,
    pub(crate) model: Model,
    pub(crate) size: usize,
    pub(crate) operation: Operation,
}

impl Instruction {
    /// Decodes the instruction at the start of `code`.
    pub fn decode(model: Model, code: &[u8]) -> Result<Self, DecodeError> {
        crate::decode::decode(model, code)
    }

    /// Its opcode's name, such as `v_add_f32`.
    pub fn name(&self) -> &'static str {
        &self.opcode.name
    }

    /// Its size in bytes: 4 or 8.
    pub fn size(&self) -> usize {
        self.size
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Scalar(Scalar),
    Control { control: Control, destination: Operand, source: Operand, immediate: u16 },
    ScalarLoad(ScalarLoad),
    Vector(Vector),
    CrossLane { kind: CrossLane, destination: Operand, source: Operand, lane: Operand },
    Memory(Memory),
    Fence(FenceScope, CachePolicy),
}

/// A register or a constant. A wider operand takes the registers that follow too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    /// VCC, M0 and EXEC are among these.
    Scalar(usize),
    Vector(usize),
    Accumulator(usize),
    Integer(i8),
    /// One of the few floats that need no literal, by its position in [`INLINE_FLOATS`].
    Float(usize),
    Literal(u32),
    SharedBase,
    PrivateBase,
    VccIsZero,
    ExecIsZero,
    Scc,
    Lane,
}

impl Operand {
    pub(crate) const VCC: Self = Self::Scalar(106);
    pub(crate) const M0: Self = Self::Scalar(124);
    pub(crate) const EXEC: Self = Self::Scalar(126);
    pub(crate) const ZERO: Self = Self::Integer(0);

    /// The register that is `count` further on. A constant stays as it is.
    pub(crate) fn plus(self, count: usize) -> Self {
        match self {
            Self::Scalar(number) => Self::Scalar(number.saturating_add(count)),
            Self::Vector(number) => Self::Vector(number + count),
            Self::Accumulator(number) => Self::Accumulator(number + count),
            constant => constant,
        }
    }
}

/// The last is the GPU's 1/2π.
pub(crate) const INLINE_FLOATS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

#[derive(Clone, Copy)]
pub(crate) struct Scalar {
    pub(crate) signature: &'static Signature,
    pub(crate) function: &'static ScalarFunction,
    pub(crate) destination: Operand,
    pub(crate) sources: [Operand; MAX_SOURCES],
}

#[derive(Clone, Copy)]
pub(crate) struct ScalarLoad {
    pub(crate) dwords: usize,
    pub(crate) destination: Operand,
    pub(crate) base: Operand,
    pub(crate) register_offset: Option<Operand>,
    pub(crate) offset: Option<i32>,
    pub(crate) is_coherent: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Vector {
    pub(crate) signature: &'static Signature,
    pub(crate) form: Form,
    pub(crate) function: &'static VectorFunction,
    pub(crate) encoding: Encoding,
    pub(crate) sources: [Source; MAX_SOURCES],
    pub(crate) destination: Operand,
    /// Which part of the destination gets the result, and what becomes of the rest.
    pub(crate) part: Part,
    pub(crate) rest: Rest,
    /// Where the lanes' conditions go.
    pub(crate) condition: Operand,
    pub(crate) clamp: bool,
    pub(crate) scale: Option<Scale>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Short,
    Vop3,
    Vop3p,
    Sdwa,
    Dpp(Dpp),
}

/// A source of a vector instruction. The modifiers have AMD's names.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub(crate) operand: Operand,
    pub(crate) part: Part,
    pub(crate) sext: bool,
    pub(crate) abs: bool,
    pub(crate) neg: bool,
    pub(crate) neg_hi: bool,
    /// Whether the high element of the operand is taken for the low one of the result.
    pub(crate) op_sel: bool,
    /// The same for the high element of the result.
    pub(crate) op_sel_hi: bool,
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Self {
        Self {
            operand,
            part: Part::Whole,
            sext: false,
            abs: false,
            neg: false,
            neg_hi: false,
            op_sel: false,
            op_sel_hi: true,
        }
    }
}

/// A part of a 32-bit register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Byte(u32),
    Word(u32),
    Whole,
}

impl Part {
    /// Its first bit, and how many it has.
    pub(crate) fn bits(self) -> (u32, u32) {
        match self {
            Self::Byte(number) => (8 * number, 8),
            Self::Word(number) => (16 * number, 16),
            Self::Whole => (0, 32),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rest {
    Zero,
    SignExtend,
    Preserve,
}

/// What a float result is multiplied by.
#[derive(Clone, Copy)]
pub(crate) enum Scale {
    Double,
    Quadruple,
    Halve,
}

/// Takes the first source from another lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dpp {
    pub(crate) pattern: Pattern,
    pub(crate) row_mask: u32,
    pub(crate) bank_mask: u32,
    /// Whether a lane with no source reads zero. If not, it is not written.
    pub(crate) bound_ctrl: bool,
}

/// A row is 16 lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pattern {
    Quad(usize),
    RowShiftLeft(usize),
    RowShiftRight(usize),
    RowRotateRight(usize),
    WaveShiftLeft,
    WaveRotateLeft,
    WaveShiftRight,
    WaveRotateRight,
    RowMirror,
    HalfRowMirror,
    Broadcast15,
    Broadcast31,
    RowBroadcast(usize),
}

#[derive(Clone, Copy)]
pub(crate) struct Memory {
    /// An atomic says here whether it returns the old value.
    pub(crate) access: Access,
    pub(crate) address: Address,
    pub(crate) offset: i32,
    pub(crate) destination: Operand,
    /// For a compare-and-swap, the new value and then the expected one.
    pub(crate) data: [Operand; 2],
    pub(crate) policy: CachePolicy,
}

/// What is added to an instruction's offset to give each lane's address.
#[derive(Clone, Copy)]
pub(crate) enum Address {
    Flat(Operand),
    /// With a base, the lane's part has 32 bits.
    Global {
        lane: Operand,
        base: Option<Operand>,
    },
    Scratch {
        lane: Option<Operand>,
        base: Option<Operand>,
    },
    Buffer {
        resource: Operand,
        index: Option<Operand>,
        lane: Option<Operand>,
        base: Operand,
    },
    Group(Operand),
}

/// gfx942 calls these bits `sc0`, `nt` and `sc1`.
#[derive(Clone, Copy, Default)]
pub(crate) struct CachePolicy {
    pub(crate) glc: bool,
    pub(crate) slc: bool,
    pub(crate) scc: bool,
}

impl CachePolicy {
    /// The scope of a load, a store or, on gfx942, a fence.
    pub(crate) fn scope(self, model: Model) -> FenceScope {
        match (model, self.scc, self.glc) {
            (Model::Gfx942, true, false) => FenceScope::Agent,
            (Model::Gfx942, false, _) | (_, _, false) => FenceScope::None,
            _ => FenceScope::System,
        }
    }
}
