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
];

const BARRIER: Layout = &[
    (Field::Dependencies, &[(8, 8), (16, 8), (24, 8), (32, 8), (40, 8)]),
    (Field::Completion, &[(56, 8)]),
];

const BARRIER_VALUE: Layout = &[
    (Field::Format, &[(2, 2)]),
    (Field::Signal, &[(8, 8)]),
    (Field::Value, &[(16, 8)]),
    (Field::Mask, &[(24, 8)]),
    (Field::Condition, &[(32, 4)]),
    (Field::Completion, &[(56, 8)]),
];

#[derive(Debug, Default)]
pub(super) struct Record {
    values: [[u64; 5]; Field::COUNT],
    counts: [usize; Field::COUNT],
}

impl Record {
    pub(super) fn get(&self, field: Field) -> &[u64] {
        &self.values[field as usize][..self.counts[field as usize]]
    }

    pub(super) fn has(&self, field: Field) -> bool {
        !self.get(field).is_empty()
    }

    /// Appends an element to a field.
    pub(super) fn push(&mut self, field: Field, value: u64) -> Result<(), Cause> {
        let count = &mut self.counts[field as usize];
        *self.values[field as usize]
            .get_mut(*count)
            .ok_or_else(|| Cause::BadValue { field: field.name() })? = value;
        *count += 1;
        Ok(())
    }

    pub(super) fn is_extended_dispatch(&self) -> bool {
        self.has(Field::ClusterCount)
    }

    pub(super) fn packet(mut self) -> Result<Packet, Cause> {
        let header = self.header()?;
        let layout = self.layout(header)?;
        if !self.has(Field::Correlation) {
            self.push(Field::Correlation, 0)?;
        }
        if self.is_extended_dispatch() && !self.has(Field::Format) {
            self.push(Field::Format, VendorFormat::EXTENDED_DISPATCH.get().into())?;
        }

        let mut bytes = [0; Packet::SIZE];
        for &(field, places) in layout {
            match self.get(field).len() {
                0 => {
                    return Err(Cause::MissingField { field: field.name() });
                }
                count if count != places.len() => {
                    return Err(Cause::BadValue { field: field.name() });
                }
                _ => {}
            }
            for (&value, &(offset, size)) in self.get(field).iter().zip(places) {
                check_range(field, value, size * 8)?;
                bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        Ok(Packet::from_bytes(bytes).with_header(header))
    }

    /// Trusts the fields given over the header's type, which is INVALID once the slot is retired.
    fn layout(&self, header: Header) -> Result<Layout, Cause> {
        Ok(match header.packet_type() {
            _ if self.is_extended_dispatch() => EXTENDED_DISPATCH,
            _ if self.has(Field::Grid) || self.has(Field::Setup) || self.has(Field::Workgroup) => {
                DISPATCH
            }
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
