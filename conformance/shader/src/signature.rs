//! Reads an opcode's operands off the types of the closure that gives its meaning.
//!
//! So `|a: f32, b: f32, Old(c): Old<f32>| -> f32` has two sources in the encoding, and adds to its
//! destination. A `bool` is a condition: SCC for a scalar opcode, and a lane's bit for a vector one.

use std::marker::PhantomData;

use half::f16;

/// The most operands that an opcode reads.
pub(crate) const MAX_SOURCES: usize = 4;

/// What an operand holds. It decides the operand's size, and what a constant in it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    B16,
    B32,
    B64,
    I64,
    F16,
    F32,
    F64,
    B16x2,
    F16x2,
    Condition,
}

impl Type {
    pub(crate) const fn bits(self) -> u32 {
        match self {
            Self::B16 | Self::F16 => 16,
            Self::B32 | Self::F32 | Self::B16x2 | Self::F16x2 => 32,
            Self::B64 | Self::I64 | Self::F64 | Self::Condition => 64,
        }
    }

    pub(crate) const fn dwords(self) -> usize {
        self.bits().div_ceil(32) as usize
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// Where an instruction finds an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The encoding's next source field.
    Field,
    Destination,
    Constant,
    Lane,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Parameter {
    pub(crate) ty: Type,
    pub(crate) origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    pub(crate) parameters: &'static [Parameter],
    pub(crate) result: Option<Type>,
    pub(crate) sets_condition: bool,
    /// Whether the clamp modifier saturates its integer result.
    pub(crate) saturates: bool,
}

/// What the destination held before.
#[derive(Clone, Copy)]
pub(crate) struct Old<T>(pub(crate) T);

/// A constant that is always part of the instruction.
#[derive(Clone, Copy)]
pub(crate) struct Constant<T>(pub(crate) T);

/// The lane's number in its wave.
#[derive(Clone, Copy)]
pub(crate) struct Lane(pub(crate) u32);

/// An integer result before it is cut to a `T`: by wrapping, or under clamp by saturating.
pub(crate) struct Exact<T>(i64, PhantomData<T>);

pub(crate) fn exact<T>(value: i64) -> Exact<T> {
    Exact(value, PhantomData)
}

pub(crate) trait Input: Copy + 'static {
    const TYPE: Type;
    const ORIGIN: Origin = Origin::Field;
    fn decode(bits: u64) -> Self;
}

pub(crate) trait Output: 'static {
    const RESULT: Option<Type>;
    const SETS_CONDITION: bool = false;
    const SATURATES: bool = false;
    /// The result's bits, and the condition.
    fn encode(self, clamp: bool) -> (u64, bool);
}

macro_rules! values {
    ($($value:ty: $ty:ident, $decode:expr, $encode:expr;)*) => {$(
        impl Input for $value {
            const TYPE: Type = Type::$ty;
            fn decode(bits: u64) -> Self {
                $decode(bits)
            }
        }

        impl Output for $value {
            const RESULT: Option<Type> = Some(Type::$ty);
            fn encode(self, _: bool) -> (u64, bool) {
                (u64::from($encode(self)), false)
            }
        }
    )*};
}

fn halves<T: Input>(bits: u64) -> [T; 2] {
    [T::decode(bits), T::decode(bits >> 16)]
}

fn pair<T: Output>([low, high]: [T; 2]) -> u64 {
    low.encode(false).0 | high.encode(false).0 << 16
}

values! {
    u16: B16, |bits| bits as u16, u64::from;
    i16: B16, |bits| bits as i16, i16::cast_unsigned;
    u32: B32, |bits| bits as u32, u64::from;
    i32: B32, |bits| bits as i32, i32::cast_unsigned;
    u64: B64, u64::from, u64::from;
    i64: I64, u64::cast_signed, i64::cast_unsigned;
    f16: F16, |bits| f16::from_bits(bits as u16), f16::to_bits;
    f32: F32, |bits| f32::from_bits(bits as u32), f32::to_bits;
    f64: F64, f64::from_bits, f64::to_bits;
    [u16; 2]: B16x2, halves, pair;
    [i16; 2]: B16x2, halves, pair;
    [f16; 2]: F16x2, halves, pair;
}

impl Input for bool {
    const TYPE: Type = Type::Condition;
    fn decode(bits: u64) -> Self {
        bits != 0
    }
}

impl<T: Input> Input for Old<T> {
    const TYPE: Type = T::TYPE;
    const ORIGIN: Origin = Origin::Destination;
    fn decode(bits: u64) -> Self {
        Self(T::decode(bits))
    }
}

impl<T: Input> Input for Constant<T> {
    const TYPE: Type = T::TYPE;
    const ORIGIN: Origin = Origin::Constant;
    fn decode(bits: u64) -> Self {
        Self(T::decode(bits))
    }
}

impl Input for Lane {
    const TYPE: Type = Type::B32;
    const ORIGIN: Origin = Origin::Lane;
    fn decode(bits: u64) -> Self {
        Self(bits as u32)
    }
}

impl Output for bool {
    const RESULT: Option<Type> = None;
    const SETS_CONDITION: bool = true;
    fn encode(self, _: bool) -> (u64, bool) {
        (0, self)
    }
}

impl<T: Output> Output for (T, bool) {
    const RESULT: Option<Type> = T::RESULT;
    const SETS_CONDITION: bool = true;
    const SATURATES: bool = T::SATURATES;
    fn encode(self, clamp: bool) -> (u64, bool) {
        (self.0.encode(clamp).0, self.1)
    }
}

macro_rules! saturating {
    ($($integer:ty)*) => {$(
        impl Output for Exact<$integer> {
            const RESULT: Option<Type> = <$integer>::RESULT;
            const SATURATES: bool = true;
            fn encode(self, clamp: bool) -> (u64, bool) {
                let saturated = self.0.clamp(<$integer>::MIN.into(), <$integer>::MAX.into());
                (if clamp { saturated } else { self.0 } as $integer).encode(false)
            }
        }
    )*};
}

saturating!(u16 i16 u32 i32);

/// A closure whose parameters are the `Inputs`.
pub(crate) trait Function<Inputs>: Send + Sync + 'static {
    const SIGNATURE: Signature;
    /// Applies it to the bits that `source` gives for each position.
    fn apply(&self, source: impl Fn(usize) -> u64, clamp: bool) -> (u64, bool);
}

macro_rules! function {
    ($($input:ident $position:literal)*) => {
        impl<F, R: Output, $($input: Input),*> Function<($($input,)*)> for F
        where
            F: Fn($($input),*) -> R + Send + Sync + 'static,
        {
            const SIGNATURE: Signature = Signature {
                parameters: &[$(Parameter { ty: $input::TYPE, origin: $input::ORIGIN }),*],
                result: R::RESULT,
                sets_condition: R::SETS_CONDITION,
                saturates: R::SATURATES,
            };

            #[inline]
            fn apply(&self, source: impl Fn(usize) -> u64, clamp: bool) -> (u64, bool) {
                self($($input::decode(source($position))),*).encode(clamp)
            }
        }
    };
}

function!(A 0);
function!(A 0 B 1);
function!(A 0 B 1 C 2);
function!(A 0 B 1 C 2 D 3);
