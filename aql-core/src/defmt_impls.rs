//! `defmt::Format` where a derived one would not do.

use defmt::{Format, Formatter, write};

use crate::{
    AgentDispatch, BarrierAnd, BarrierOr, BarrierValue, ExtendedDispatch, Findings, GfxTarget,
    KernelDispatch, Packet, Pm4IndirectBuffer,
};

/// As a row of dwords, which `aql decode` reads back from the log.
impl Format for Packet {
    fn format(&self, f: Formatter<'_>) {
        write!(f, "{:08x}", self.dwords());
    }
}

macro_rules! format_fields {
    ($($type:ident { $($field:ident),* })*) => {$(
        impl Format for $type {
            fn format(&self, f: Formatter<'_>) {
                write!(f, "{=str} {{ header: {}", stringify!($type), self.header());
                $(write!(f, ", {=str}: {}", stringify!($field), self.$field());)*
                write!(f, ", completion_signal: {} }}", self.completion_signal());
            }
        }
    )*};
}

format_fields! {
    KernelDispatch {
        setup, grid_size, workgroup_size, private_segment_size, group_segment_size, kernel_object, kernarg_address
    }
    ExtendedDispatch {
        setup, cluster_count, cluster_size, workgroup_size, hint, private_segment_size, group_segment_size,
        kernel_object, kernarg_address, dependency
    }
    AgentDispatch { function, return_address, args }
    BarrierAnd { dependencies }
    BarrierOr { dependencies }
    BarrierValue { signal, mask, condition, value }
    Pm4IndirectBuffer { buffer }
}

impl Format for Findings {
    fn format(&self, f: Formatter<'_>) {
        (**self).format(f);
    }
}

impl Format for GfxTarget {
    fn format(&self, f: Formatter<'_>) {
        write!(f, "gfx{=u8}{=u8:x}{=u8:x}", self.major(), self.minor(), self.stepping());
    }
}
