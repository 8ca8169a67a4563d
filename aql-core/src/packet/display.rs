//! Packets as text: one line, or with `{:#}` a line for each field.

use core::fmt::{self, Display, Formatter};

use super::{
    AgentDispatch, BarrierAnd, BarrierOr, BarrierValue, Decoded, ExtendedDispatch, KernelDispatch,
    Packet, Pm4IndirectBuffer, Pm4Slot, UnknownVendor,
};
use crate::SignalHandle;

/// Writes a title and then named values, in the manner of `Formatter::debug_struct`.
struct Fields<'a, 'b> {
    out: &'a mut Formatter<'b>,
    result: fmt::Result,
    separator: char,
}

impl<'a, 'b> Fields<'a, 'b> {
    fn new(out: &'a mut Formatter<'b>, title: &str) -> Self {
        Self { result: out.write_str(title), out, separator: ':' }
    }

    fn field(&mut self, name: &str, value: impl Display) -> &mut Self {
        let separator = core::mem::replace(&mut self.separator, ',');
        self.result = self.result.and_then(|()| {
            if self.out.alternate() {
                write!(self.out, "\n  {name:<21}{value}")
            } else {
                write!(self.out, "{separator} {name}={value}")
            }
        });
        self
    }

    fn finish_with(&mut self, completion: SignalHandle) -> fmt::Result {
        self.field("completion_signal", completion).result
    }
}

/// `fmt::from_fn`, which Rust 1.88 lacks.
struct FromFn<F>(F);

impl<F: Fn(&mut Formatter<'_>) -> fmt::Result> Display for FromFn<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0(f)
    }
}

fn list<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    FromFn(move |f: &mut Formatter<'_>| {
        f.write_str("[")?;
        for (i, item) in items.clone().into_iter().enumerate() {
            write!(f, "{}{item}", if i == 0 { "" } else { ", " })?;
        }
        f.write_str("]")
    })
}

fn hex(value: impl fmt::LowerHex) -> impl Display {
    FromFn(move |f: &mut Formatter<'_>| write!(f, "{value:#x}"))
}

fn opaque(f: &mut Formatter<'_>, title: &str, packet: Packet) -> fmt::Result {
    Fields::new(f, title)
        .field("header", packet.header())
        .field("bytes", format_args!("{packet:x}"))
        .result
}

impl Display for KernelDispatch {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut fields = Fields::new(f, "kernel dispatch");
        fields
            .field("header", self.header())
            .field("setup", self.setup())
            .field("grid_size", list(self.grid_size()))
            .field("workgroup_size", list(self.workgroup_size()))
            .field("private_segment_size", self.private_segment_size())
            .field("group_segment_size", self.group_segment_size())
            .field("kernel_object", self.kernel_object())
            .field("kernarg_address", self.kernarg_address());
        if self.correlation_id() != 0 {
            fields.field("correlation_id", self.correlation_id());
        }
        fields.finish_with(self.completion_signal())
    }
}

impl Display for ExtendedDispatch {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Fields::new(f, "extended dispatch")
            .field("header", self.header())
            .field("setup", self.setup())
            .field("cluster_count", list(self.cluster_count()))
            .field("cluster_size", list(self.cluster_size()))
            .field("workgroup_size", list(self.workgroup_size()))
            .field("hint", hex(self.hint()))
            .field("private_segment_size", self.private_segment_size())
            .field("group_segment_size", self.group_segment_size())
            .field("kernel_object", self.kernel_object())
            .field("kernarg_address", self.kernarg_address())
            .field("dependency", self.dependency())
            .finish_with(self.completion_signal())
    }
}

impl Display for AgentDispatch {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Fields::new(f, "agent dispatch")
            .field("header", self.header())
            .field("function", self.function())
            .field("return_address", self.return_address())
            .field("args", list(self.args().into_iter().map(hex)))
            .finish_with(self.completion_signal())
    }
}

impl Display for BarrierAnd {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Fields::new(f, "barrier-AND")
            .field("header", self.header())
            .field("dependencies", list(self.dependencies()))
            .finish_with(self.completion_signal())
    }
}

impl Display for BarrierOr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Fields::new(f, "barrier-OR")
            .field("header", self.header())
            .field("dependencies", list(self.dependencies()))
            .finish_with(self.completion_signal())
    }
}

impl Display for BarrierValue {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut fields = Fields::new(f, "barrier-value");
        fields
            .field("header", self.header())
            .field("signal", self.signal())
            .field("mask", hex(self.mask()));
        match self.condition() {
            Some(condition) => {
                fields.field("condition", format_args!("(signal & mask) {condition} value"))
            }
            None => fields.field("condition", format_args!("undefined ({})", self.condition.get())),
        };
        fields.field("value", self.value()).finish_with(self.completion_signal())
    }
}

impl Display for Pm4IndirectBuffer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut fields = Fields::new(f, "PM4 indirect buffer");
        fields.field("header", self.header());
        match self.buffer() {
            Ok(buffer) => fields.field("buffer", buffer),
            Err(_) => fields.field("command", list(self.jump().into_iter().map(hex))),
        };
        fields.finish_with(self.completion_signal())
    }
}

impl Display for Pm4Slot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut fields = Fields::new(f, "PM4 slot");
        for command in self.commands() {
            match command {
                Ok(command) => fields.field("command", command),
                Err(error) => fields.field("unreadable", error),
            };
        }
        fields.result
    }
}

impl Display for UnknownVendor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Fields::new(f, "vendor-specific packet")
            .field("header", self.header())
            .field("format", self.format().get())
            .field("bytes", format_args!("{:x}", self.build()))
            .result
    }
}

impl Display for Decoded {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(packet) => opaque(f, "invalid (free, or not yet published)", *packet),
            Self::Unknown(packet) => opaque(f, "packet of unknown type", *packet),
            Self::KernelDispatch(typed) => typed.fmt(f),
            Self::AgentDispatch(typed) => typed.fmt(f),
            Self::BarrierAnd(typed) => typed.fmt(f),
            Self::BarrierOr(typed) => typed.fmt(f),
            Self::BarrierValue(typed) => typed.fmt(f),
            Self::Pm4IndirectBuffer(typed) => typed.fmt(f),
            Self::ExtendedDispatch(typed) => typed.fmt(f),
            Self::Pm4Slot(typed) => typed.fmt(f),
            Self::UnknownVendor(typed) => typed.fmt(f),
        }
    }
}
