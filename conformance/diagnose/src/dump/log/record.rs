//! The fields that a log gave, and the packet that they make.

use aql_core::{Header, Packet, PacketType, VendorFormat};

use super::keys::Field;
use crate::dump::Cause;

/// Each field of a packet, with the offset and the size of each of its elements.
type Layout = &'static [(Field, &'static [(usize, usize)])];

const DISPATCH: Layout = &[
    (Field::Setup, &[(2, 2)]),
    (Field::Grid, &[(12, 4), (16, 4), (20, 4)]),
    (Field::Workgroup, &[(4, 2), (6, 2), (8, 2)]),
    (Field::PrivateSize, &[(24, 4)]),
    (Field::GroupSize, &[(28, 4)]),
    (Field::Kernel, &[(32, 8)]),
    (Field::Kernarg, &[(40, 8)]),
    (Field::Completion, &[(56, 8)]),
    (Field::Correlation, &[(48, 8)]),
    (Field::Reserved0, &[(10, 2)]),
    (Field::Reserved2, &[(48, 8)]),
];

const EXTENDED_DISPATCH: Layout = &[
    (Field::Format, &[(2, 1)]),
    (Field::Setup, &[(3, 1)]),
    (Field::ClusterCount, &[(12, 4), (16, 2), (18, 2)]),
    (Field::ClusterSize, &[(20, 1), (21, 1), (22, 1)]),
    (Field::Workgroup, &[(4, 2), (6, 2), (8, 2)]),
    (Field::PrivateSize, &[(24, 4)]),
    (Field::GroupSize, &[(28, 4)]),
    (Field::Kernel, &[(32, 8)]),
    (Field::Kernarg, &[(40, 8)]),
    (Field::Dependencies, &[(48, 8)]),
    (Field::Completion, &[(56, 8)]),
    (Field::Carveout, &[(23, 1)]),
    (Field::Reserved0, &[(10, 2)]),
];

const AGENT_DISPATCH: Layout = &[
    (Field::Function, &[(2, 2)]),
    (Field::ReturnAddress, &[(8, 8)]),
    (Field::Arguments, &[(16, 8), (24, 8), (32, 8), (40, 8)]),
    (Field::Completion, &[(56, 8)]),
    (Field::Reserved0, &[(4, 4)]),
    (Field::Reserved2, &[(48, 8)]),
];

const BARRIER: Layout = &[
    (Field::Dependencies, &[(8, 8), (16, 8), (24, 8), (32, 8), (40, 8)]),
    (Field::Completion, &[(56, 8)]),
    (Field::Reserved0, &[(2, 2)]),
    (Field::Reserved1, &[(4, 4)]),
    (Field::Reserved2, &[(48, 8)]),
];

const BARRIER_VALUE: Layout = &[
    (Field::Format, &[(2, 2)]),
    (Field::Signal, &[(8, 8)]),
    (Field::Value, &[(16, 8)]),
    (Field::Mask, &[(24, 8)]),
    (Field::Condition, &[(32, 4)]),
    (Field::Completion, &[(56, 8)]),
    (Field::Reserved, &[(3, 1)]),
    (Field::Reserved0, &[(4, 4)]),
    (Field::Reserved1, &[(36, 4)]),
    (Field::Reserved2, &[(40, 8)]),
    (Field::Reserved3, &[(48, 8)]),
];

/// The fields that only some forms print. The others leave them zero.
const OPTIONAL: [Field; 7] = {
    use Field::*;
    [Correlation, Carveout, Reserved, Reserved0, Reserved1, Reserved2, Reserved3]
};

#[derive(Clone, Debug)]
pub(crate) struct Record {
    values: [[u64; 5]; Field::COUNT],
    counts: [u8; Field::COUNT],
}

impl Default for Record {
    fn default() -> Self {
        Self { values: [[0; 5]; Field::COUNT], counts: [0; Field::COUNT] }
    }
}

impl Record {
    pub(crate) fn get(&self, field: Field) -> &[u64] {
        &self.values[field as usize][..self.counts[field as usize].into()]
    }

    pub(crate) fn has(&self, field: Field) -> bool {
        !self.get(field).is_empty()
    }

    /// Appends an element to a field.
    pub(super) fn push(&mut self, field: Field, value: u64) -> Result<(), Cause> {
        let count = &mut self.counts[field as usize];
        *self.values[field as usize]
            .get_mut(usize::from(*count))
            .ok_or_else(|| Cause::BadValue { field: field.name() })? = value;
        *count += 1;
        Ok(())
    }

    /// Forgets a field whose value was not read to its end.
    pub(super) fn remove(&mut self, field: Field) {
        self.counts[field as usize] = 0;
    }

    pub(crate) fn is_extended_dispatch(&self) -> bool {
        self.has(Field::ClusterCount)
    }

    pub(super) fn packet(&self) -> Result<Packet, Cause> {
        let header = self.header()?;
        let mut bytes = [0; Packet::SIZE];
        for &(field, places) in self.layout(header)? {
            let values = match self.get(field) {
                [] if OPTIONAL.contains(&field) => continue,
                [] if field == Field::Format && self.is_extended_dispatch() => {
                    &[VendorFormat::EXTENDED_DISPATCH.get().into()]
                }
                [] => return Err(Cause::MissingField { field: field.name() }),
                values if values.len() == places.len() => values,
                _ => return Err(Cause::BadValue { field: field.name() }),
            };
            for (&value, &(offset, size)) in values.iter().zip(places) {
                check_range(field, value, size * 8)?;
                bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        Ok(Packet::from_bytes(bytes).with_header(header))
    }

    /// Whether the field is part of this record's kind of packet.
    pub(super) fn has_place_for(&self, field: Field) -> bool {
        use Field::{Acquire, Barrier, FullHeader, Release, Type};
        let layout = self.header().and_then(|header| self.layout(header));
        matches!(field, Type | Barrier | Acquire | Release | FullHeader)
            || layout.is_ok_and(|layout| layout.iter().any(|&(placed, _)| placed == field))
    }

    /// The dispatch that the record describes, with valid values for the first dword and for any field
    /// that was trimmed away. So whatever is wrong with the result is wrong in the log.
    pub(crate) fn padded_dispatch(&self) -> Option<Packet> {
        const VALID: [(Field, &[u64]); 10] = [
            (Field::Setup, &[3]),
            (Field::Grid, &[1; 3]),
            (Field::Workgroup, &[1; 3]),
            (Field::ClusterSize, &[1; 3]),
            (Field::PrivateSize, &[0]),
            (Field::GroupSize, &[0]),
            (Field::Kernel, &[64]),
            (Field::Kernarg, &[0]),
            (Field::Dependencies, &[0]),
            (Field::Completion, &[0]),
        ];
        let is_dispatch = self.has(Field::Grid) || self.has(Field::Workgroup);
        let kind = match self.is_extended_dispatch() {
            true => PacketType::VendorSpecific,
            false => is_dispatch.then_some(PacketType::KernelDispatch)?,
        };
        let mut padded = self.clone();
        for field in [
            Field::Header,
            Field::Type,
            Field::Barrier,
            Field::Acquire,
            Field::Release,
            Field::Setup,
        ] {
            padded.remove(field);
        }
        padded.push(Field::Header, kind.into_bits().into()).ok()?;
        for (field, values) in VALID {
            if !padded.has(field) {
                values.iter().try_for_each(|&value| padded.push(field, value)).ok()?;
            }
        }
        padded.packet().ok()
    }

    /// Trusts the fields given over the header's type, which is INVALID once the slot is retired.
    fn layout(&self, header: Header) -> Result<Layout, Cause> {
        Ok(match header.packet_type() {
            _ if self.is_extended_dispatch() => EXTENDED_DISPATCH,
            _ if self.has(Field::Grid) || self.has(Field::Setup) || self.has(Field::Workgroup) => {
                DISPATCH
            }
            _ if self.has(Field::Function) => AGENT_DISPATCH,
            _ if self.has(Field::Dependencies) => BARRIER,
            _ if self.has(Field::Format) || self.has(Field::Mask) => BARRIER_VALUE,
            PacketType::KernelDispatch => DISPATCH,
            PacketType::BarrierAnd | PacketType::BarrierOr => BARRIER,
            other => {
                return Err(Cause::NoBody { code: other.into_bits() });
            }
        })
    }

    /// The header, from its value or from its parts. Where the log gives both, they must agree.
    fn header(&self) -> Result<Header, Cause> {
        const PARTS: [(Field, usize, usize); 4] = [
            (Field::Type, 0, 8),
            (Field::Barrier, 8, 1),
            (Field::Acquire, 9, 2),
            (Field::Release, 11, 2),
        ];

        let whole = self.get(Field::Header).first().copied();
        let mut bits = whole.unwrap_or(0);
        check_range(Field::Header, bits, 16)?;
        for (field, shift, width) in PARTS {
            let actual = bits >> shift & ((1 << width) - 1);
            match (self.get(field).first().copied(), whole) {
                (Some(stated), Some(_)) if stated != actual => {
                    return Err(Cause::Contradiction {
                        field: field.name(),
                        stated,
                        header: bits as u16,
                        actual,
                    });
                }
                (_, Some(_)) => {}
                (Some(stated), None) => bits |= check_range(field, stated, width)? << shift,
                (None, None) => {
                    return Err(Cause::MissingField { field: field.name() });
                }
            }
        }
        Ok(Header::from_bits(bits as u16))
    }
}

fn check_range(field: Field, value: u64, bits: usize) -> Result<u64, Cause> {
    if u128::from(value) >> bits == 0 {
        Ok(value)
    } else {
        Err(Cause::OutOfRange { field: field.name(), value, bits })
    }
}
