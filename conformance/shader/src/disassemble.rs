//! Writes an instruction as LLVM's assembler reads it.

use std::fmt;

use crate::Model;
use crate::instruction::{
    Address, CachePolicy, Dpp, Encoding, INLINE_FLOATS, Instruction, Memory, Operand, Operation,
    Part, Pattern, Rest, Scalar, ScalarLoad, Scale, Source, Vector,
};
use crate::signature::{Origin, Type};
use crate::table::{Access, Atomic, Control, CrossLane, Form, Format};

/// What follows an instruction's name.
#[derive(Default)]
struct Text {
    suffix: &'static str,
    operands: Vec<String>,
    modifiers: Vec<String>,
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = self.opcode.format;
        let mut text = Text::default();
        match self.operation {
            Operation::Scalar(scalar) => text.scalar(format, &scalar),
            Operation::Control { control, destination, source, immediate } => {
                text.control(control, destination, source, immediate);
            }
            Operation::ScalarLoad(load) => text.scalar_load(&load),
            Operation::Vector(vector) => text.vector(format, &vector),
            Operation::CrossLane { kind, destination, source, lane } => {
                let count = if matches!(kind, CrossLane::Read | CrossLane::Write) { 3 } else { 2 };
                [destination, source, lane][..count].iter().for_each(|&each| text.operand(each, 1));
            }
            Operation::Memory(memory) => {
                text.memory(&memory);
                text.policy(self.model, memory.policy);
            }
            Operation::Fence(_, policy) => text.policy(self.model, policy),
        }
        write!(f, "{}{}", self.name(), text.suffix)?;
        if !text.operands.is_empty() {
            write!(f, " {}", text.operands.join(", "))?;
        }
        text.modifiers.iter().try_for_each(|modifier| write!(f, " {modifier}"))
    }
}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn name(operand: Operand, dwords: usize) -> String {
    let registers = |prefix, first: usize| match dwords {
        1 => format!("{prefix}{first}"),
        _ => format!("{prefix}[{first}:{}]", first + dwords - 1),
    };
    let pair = |name, number: usize| match dwords {
        1 => format!("{name}_{}", ["lo", "hi"][number % 2]),
        _ => String::from(name),
    };
    match operand {
        Operand::Scalar(number @ (102 | 103)) => pair("flat_scratch", number),
        Operand::Scalar(number @ (104 | 105)) => pair("xnack_mask", number),
        Operand::Scalar(number @ (106 | 107)) => pair("vcc", number),
        Operand::Scalar(number @ 108..124) => registers("ttmp", number - 108),
        Operand::M0 => "m0".into(),
        Operand::Scalar(number @ (126 | 127)) => pair("exec", number),
        Operand::Scalar(number) => registers("s", number),
        Operand::Vector(number) => registers("v", number),
        Operand::Accumulator(number) => registers("a", number),
        Operand::Integer(value) => value.to_string(),
        Operand::Float(position) => format!("{:?}", INLINE_FLOATS[position]),
        Operand::Literal(bits) => format!("{bits:#x}"),
        Operand::SharedBase => "src_shared_base".into(),
        Operand::PrivateBase => "src_private_base".into(),
        Operand::VccIsZero => "src_vccz".into(),
        Operand::ExecIsZero => "src_execz".into(),
        Operand::Scc => "src_scc".into(),
        Operand::Lane => "lane".into(),
    }
}

fn part_name(part: Part) -> String {
    match part {
        Part::Byte(number) => format!("BYTE_{number}"),
        Part::Word(number) => format!("WORD_{number}"),
        Part::Whole => "DWORD".into(),
    }
}

impl Text {
    fn operand(&mut self, operand: Operand, dwords: usize) {
        self.operands.push(name(operand, dwords));
    }

    fn optional(&mut self, operand: Option<Operand>, dwords: usize) {
        self.operands.push(operand.map_or("off".into(), |operand| name(operand, dwords)));
    }

    fn flag(&mut self, is_set: bool, name: &str) {
        self.modifiers.extend(is_set.then(|| name.into()));
    }

    fn number(&mut self, name: &str, value: i32) {
        self.flag(value != 0, &format!("{name}:{value}"));
    }

    /// A bit for each operand, unless all have the usual one.
    fn list(&mut self, name: &str, usual: bool, bits: impl Iterator<Item = bool> + Clone) {
        let digits: Vec<_> = bits.clone().map(|bit| u8::from(bit).to_string()).collect();
        self.flag(
            bits.into_iter().any(|bit| bit != usual),
            &format!("{name}:[{}]", digits.join(",")),
        );
    }

    fn scalar(&mut self, format: Format, scalar: &Scalar) {
        if format != Format::Sopc {
            self.operand(scalar.destination, scalar.signature.result.map_or(1, Type::dwords));
        }
        for (&source, parameter) in scalar.sources.iter().zip(scalar.signature.parameters) {
            if parameter.ty != Type::Condition && parameter.origin != Origin::Destination {
                self.operand(source, parameter.ty.dwords());
            }
        }
    }

    fn control(&mut self, control: Control, destination: Operand, source: Operand, immediate: u16) {
        let immediate = (Operand::Literal(immediate.into()), 1);
        let operands: &[_] = match control {
            Control::End | Control::Barrier | Control::IndexingOff => &[],
            Control::Hint | Control::Branch(_) | Control::Sleep => &[immediate],
            Control::Trap | Control::Message => &[immediate],
            Control::GetPc | Control::Clock(_) => &[(destination, 2)],
            Control::SetPc => &[(source, 2)],
            Control::SwapPc | Control::SaveExec(_) => &[(destination, 2), (source, 2)],
            Control::GetRegister => &[(destination, 1), immediate],
            Control::SetRegister | Control::SetRegisterToLiteral => &[immediate, (source, 1)],
            Control::MoveFromRelative(dwords) | Control::MoveToRelative(dwords) => {
                &[(destination, dwords), (source, dwords)]
            }
            Control::IndexingOn => &[(source, 1), immediate],
        };
        operands.iter().for_each(|&(operand, dwords)| self.operand(operand, dwords));
    }

    fn scalar_load(&mut self, load: &ScalarLoad) {
        self.operand(load.destination, load.dwords);
        self.operand(load.base, 2);
        match (load.register_offset, load.offset) {
            (Some(register), offset) => {
                self.operand(register, 1);
                self.modifiers.extend(offset.map(|offset| format!("offset:{offset}")));
            }
            (None, offset) => self.operands.push(offset.unwrap_or(0).to_string()),
        }
        self.flag(load.is_coherent, "glc");
    }

    fn vector(&mut self, format: Format, vector: &Vector) {
        let parameters = vector.signature.parameters;
        let has_constant = parameters.iter().any(|each| each.origin == Origin::Constant);
        self.suffix = match vector.encoding {
            _ if has_constant || matches!(format, Format::Vop3 | Format::Vop3p) => "",
            _ if matches!(vector.form, Form::Accumulator { .. }) => "",
            Encoding::Short => "_e32",
            Encoding::Vop3 | Encoding::Vop3p => "_e64",
            Encoding::Sdwa => "_sdwa",
            Encoding::Dpp(_) => "_dpp",
        };
        let dwords = |ty: Type| match vector.form {
            Form::Packed | Form::PackedMove if ty.bits() == 32 => 2,
            _ => ty.dwords(),
        };
        if let Some(ty) = vector.signature.result {
            self.operand(vector.destination, dwords(ty));
        }
        if vector.signature.sets_condition {
            self.operand(vector.condition, 2);
        }

        // A fourth source is always VCC, which the syntax leaves out.
        let written = (vector.sources.iter().zip(parameters).take(3))
            .filter(|(_, each)| matches!(each.origin, Origin::Field | Origin::Constant));
        let is_mixed = matches!(vector.form, Form::Mixed { .. });
        let lists_neg = vector.encoding == Encoding::Vop3p && !is_mixed;
        for (source, parameter) in written.clone() {
            let mut text = name(source.operand, dwords(parameter.ty));
            let neg = source.neg && !lists_neg;
            for (is_set, modifier) in [(source.sext, "sext"), (source.abs, "abs"), (neg, "neg")] {
                if is_set {
                    text = format!("{modifier}({text})");
                }
            }
            self.operands.push(text);
        }

        let sources = written.filter(|(_, each)| each.ty != Type::Condition).map(|(each, _)| each);
        let op_sel = sources.clone().map(|source| source.op_sel);
        match vector.encoding {
            Encoding::Vop3 => {
                self.list("op_sel", false, op_sel.chain([vector.part == Part::Word(1)]));
            }
            Encoding::Vop3p if !matches!(vector.form, Form::Accumulator { .. }) => {
                self.list("op_sel", false, op_sel);
                self.list("op_sel_hi", !is_mixed, sources.clone().map(|source| source.op_sel_hi));
                self.list("neg_lo", false, sources.clone().map(|source| source.neg && lists_neg));
                self.list("neg_hi", false, sources.clone().map(|source| source.neg_hi));
            }
            _ => {}
        }
        self.flag(vector.clamp, "clamp");
        self.modifiers.extend(vector.scale.map(|scale| match scale {
            Scale::Double => "mul:2".into(),
            Scale::Quadruple => "mul:4".into(),
            Scale::Halve => "div:2".into(),
        }));
        match vector.encoding {
            Encoding::Sdwa => self.sdwa(vector, sources),
            Encoding::Dpp(dpp) => self.dpp(dpp),
            _ => {}
        }
    }

    fn sdwa<'a>(&mut self, vector: &Vector, sources: impl Iterator<Item = &'a Source>) {
        if vector.signature.result.is_some() {
            let rest = match vector.rest {
                Rest::Zero => "PAD",
                Rest::SignExtend => "SEXT",
                Rest::Preserve => "PRESERVE",
            };
            let part = part_name(vector.part);
            self.modifiers.push(format!("dst_sel:{part} dst_unused:UNUSED_{rest}"));
        }
        for (number, source) in sources.enumerate() {
            self.modifiers.push(format!("src{number}_sel:{}", part_name(source.part)));
        }
    }

    fn dpp(&mut self, dpp: Dpp) {
        self.modifiers.push(match dpp.pattern {
            Pattern::Quad(lanes) => format!("quad_perm:{:?}", [0, 2, 4, 6].map(|n| lanes >> n & 3)),
            Pattern::RowShiftLeft(count) => format!("row_shl:{count}"),
            Pattern::RowShiftRight(count) => format!("row_shr:{count}"),
            Pattern::RowRotateRight(count) => format!("row_ror:{count}"),
            Pattern::WaveShiftLeft => "wave_shl:1".into(),
            Pattern::WaveRotateLeft => "wave_rol:1".into(),
            Pattern::WaveShiftRight => "wave_shr:1".into(),
            Pattern::WaveRotateRight => "wave_ror:1".into(),
            Pattern::RowMirror => "row_mirror".into(),
            Pattern::HalfRowMirror => "row_half_mirror".into(),
            Pattern::Broadcast15 => "row_bcast:15".into(),
            Pattern::Broadcast31 => "row_bcast:31".into(),
            Pattern::RowBroadcast(lane) => format!("row_newbcast:{lane}"),
        });
        self.modifiers.push(format!("row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask));
        self.flag(dpp.bound_ctrl, "bound_ctrl:1");
    }

    fn memory(&mut self, memory: &Memory) {
        let (results, each, count) = match memory.access {
            Access::Load { bytes, .. } => (bytes.div_ceil(4), 0, 0),
            Access::Store { bytes, .. } => (0, bytes.div_ceil(4), 1),
            Access::LoadTwo { bytes, .. } => (bytes / 2, 0, 0),
            Access::StoreTwo { bytes, .. } => (0, bytes / 4, 2),
            Access::Atomic { width, operation, returns } => {
                let dwords = width.bytes() / 4;
                let count = if matches!(operation, Atomic::CompareSwap) { 2 } else { 1 };
                (if returns { dwords } else { 0 }, dwords, count)
            }
            Access::Swizzle => (1, 0, 0),
            Access::Permute | Access::BackwardPermute => (1, 1, 1),
        };
        let data = (count > 0).then(|| name(memory.data[0], each * count));
        if results > 0 && !matches!(memory.address, Address::Buffer { .. }) {
            self.operand(memory.destination, results);
        }
        match memory.address {
            Address::Flat(lane) => {
                self.operand(lane, 2);
                self.operands.extend(data);
            }
            Address::Global { lane, base } => {
                self.operand(lane, if base.is_some() { 1 } else { 2 });
                self.operands.extend(data);
                self.optional(base, 2);
            }
            Address::Scratch { lane, base } => {
                self.optional(lane, 1);
                self.operands.extend(data);
                self.optional(base, 1);
            }
            Address::Buffer { resource, index, lane, base } => {
                self.operand(memory.destination, results.max(each * count));
                self.optional(index.or(lane), index.iter().chain(&lane).count());
                self.operand(resource, 4);
                self.operand(base, 1);
                self.flag(index.is_some(), "idxen");
                self.flag(lane.is_some(), "offen");
            }
            Address::Group(lane) => {
                let mut data = memory.data;
                if let Access::Atomic { operation: Atomic::CompareSwap, .. } = memory.access {
                    data.reverse();
                }
                self.operand(lane, 1);
                data[..count].iter().for_each(|&data| self.operand(data, each));
            }
        }
        if let Access::LoadTwo { .. } | Access::StoreTwo { .. } = memory.access {
            self.number("offset0", memory.offset & 0xff);
            self.number("offset1", memory.offset >> 8);
        } else {
            self.number("offset", memory.offset);
        }
    }

    fn policy(&mut self, model: Model, policy: CachePolicy) {
        let names =
            if model == Model::Gfx942 { ["sc0", "nt", "sc1"] } else { ["glc", "slc", "scc"] };
        for (is_set, name) in [policy.glc, policy.slc, policy.scc].into_iter().zip(names) {
            self.flag(is_set, name);
        }
    }
}
