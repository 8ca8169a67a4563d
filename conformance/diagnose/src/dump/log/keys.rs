//! The names under which ROCclr, ROCr, rocprofiler and gdb print the fields of a packet.

use super::cursor::Cursor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Header,
    Type,
    Barrier,
    Acquire,
    Release,
    Format,
    Setup,
    Grid,
    Workgroup,
    ClusterCount,
    ClusterSize,
    PrivateSize,
    GroupSize,
    Kernel,
    Kernarg,
    Dependencies,
    Signal,
    Value,
    Mask,
    Condition,
    Carveout,
    Function,
    ReturnAddress,
    Arguments,
    Completion,
    Correlation,
    Reserved,
    Reserved0,
    Reserved1,
    Reserved2,
    Reserved3,
    /// The header and the setup again, as one number.
    FullHeader,
    /// Not in the packet, but it shows where the field before it ends. It stays last, for `COUNT`.
    ReadIndex,
}

impl Field {
    pub(super) const COUNT: usize = Self::ReadIndex as usize + 1;

    /// The name that HIP's logs use.
    pub(crate) fn name(self) -> &'static str {
        KEYS.iter().find(|key| key.field == self).map_or("header", |key| key.name)
    }
}

/// How a value is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notation {
    /// Always with `0x`, so a bare `0` has been cut short.
    Hex,
    /// Decimal, or hexadecimal with `0x`.
    Any,
    /// Hexadecimal without `0x`.
    BareHex,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) field: Field,
    pub(super) notation: Notation,
    /// The `2` of `dep[2]`.
    pub(super) subscript: Option<u64>,
}

impl Key {
    pub(super) const fn new(name: &'static str, field: Field, notation: Notation) -> Self {
        Self { name, field, notation, subscript: None }
    }

    /// The key of one axis, such as `grid_size_y`.
    const fn axis(name: &'static str, field: Field, axis: u64) -> Self {
        Self { name, field, notation: Notation::Any, subscript: Some(axis) }
    }
}

const KEYS: &[Key] = {
    use {Field::*, Notation::*};
    &[
        Key::new("type", Type, Any),
        Key::new("barrier", Barrier, Any),
        Key::new("acquire", Acquire, Any),
        Key::new("release", Release, Any),
        Key::new("amdformat", Format, Any),
        Key::new("amd_format", Format, Any),
        Key::new("setup", Setup, Any),
        Key::new("grid", Grid, Any),
        Key::new("workgroup", Workgroup, Any),
        Key::new("cluster_count", ClusterCount, Any),
        Key::new("cluster_size", ClusterSize, Any),
        Key::new("private_seg_size", PrivateSize, Any),
        Key::new("group_seg_size", GroupSize, Any),
        Key::new("group_mem_carveout", Carveout, Any),
        Key::new("kernel_obj", Kernel, Hex),
        Key::new("kernarg_address", Kernarg, Hex),
        Key::new("dep_signal", Dependencies, Hex),
        Key::new("signal", Signal, Any),
        Key::new("value", Value, Hex),
        Key::new("mask", Mask, Hex),
        Key::new("cond", Condition, Any),
        Key::new("completion_signal", Completion, Hex),
        Key::new("correlation_id", Correlation, Any),
        Key::new("rptr", ReadIndex, Any),
        // ROCr's `AqlPacket::string`, in which `signal` is the completion signal.
        Key::new("dim", Setup, Any),
        Key::new("grid_size", Grid, Any),
        Key::new("workgroup_size", Workgroup, Any),
        Key::new("private_size", PrivateSize, Any),
        Key::new("group_size", GroupSize, Any),
        Key::new("kernel_object", Kernel, Any),
        Key::new("kern_arg", Kernarg, Any),
        Key::new("dep", Dependencies, Any),
        // rocprofiler's other names are the same as those.
        Key::new("dep_signals", Dependencies, Any),
        // The members of the C structs.
        Key::axis("workgroup_size_x", Workgroup, 0),
        Key::axis("workgroup_size_y", Workgroup, 1),
        Key::axis("workgroup_size_z", Workgroup, 2),
        Key::axis("grid_size_x", Grid, 0),
        Key::axis("grid_size_y", Grid, 1),
        Key::axis("grid_size_z", Grid, 2),
        Key::axis("cluster_count_x", ClusterCount, 0),
        Key::axis("cluster_count_y", ClusterCount, 1),
        Key::axis("cluster_count_z", ClusterCount, 2),
        Key::axis("cluster_size_x", ClusterSize, 0),
        Key::axis("cluster_size_y", ClusterSize, 1),
        Key::axis("cluster_size_z", ClusterSize, 2),
        Key::new("private_segment_size", PrivateSize, Any),
        Key::new("group_segment_size", GroupSize, Any),
        Key::new("type", Function, Any),
        Key::new("return_address", ReturnAddress, Any),
        Key::new("arg", Arguments, Any),
        Key::new("full_header", FullHeader, Any),
        Key::new("reserved", Reserved, Any),
        Key::new("reserved0", Reserved0, Any),
        Key::new("reserved1", Reserved1, Any),
        Key::new("reserved2", Reserved2, Any),
        Key::new("reserved3", Reserved3, Any),
    ]
};

impl Cursor<'_, '_> {
    /// Takes a key and the `=` or `:` after it.
    pub(super) fn key(&mut self) -> Option<Key> {
        let initial = self.peek()?;
        KEYS.iter().filter(|key| key.name.as_bytes()[0] == initial).find_map(|key| {
            self.attempt(|cursor| {
                cursor.eat(key.name).then_some(())?;
                let subscript = cursor.attempt(Self::subscript).or(key.subscript);
                (cursor.eat("=") || cursor.eat(":")).then_some(Key { subscript, ..*key })
            })
        })
    }

    /// The key that comes after any separators.
    pub(super) fn next_key(&mut self) -> Option<Key> {
        self.look(|cursor| {
            cursor.skip_separators();
            cursor.key()
        })
    }

    pub(super) fn next_field(&mut self) -> Option<Field> {
        self.next_key().map(|key| key.field)
    }

    fn subscript(&mut self) -> Option<u64> {
        self.eat("[").then(|| self.skip_space())?;
        let digits = self.digits(10);
        digits.value.filter(|_| digits.count == 1 && self.eat("]"))
    }
}
