//! A packet that a log prints, whole or in part.

use std::fmt;

use aql_core::{GfxTarget, Severity, Status};

use crate::dump::log::{Entry, Field, Record};
use crate::dump::{self, Agent, Found, Position, Remark};

#[derive(Clone, Debug)]
pub(super) struct LoggedPacket {
    record: Box<Record>,
    whole: Option<Found>,
}

impl From<Entry> for LoggedPacket {
    fn from(entry: Entry) -> Self {
        Self { record: Box::new(entry.record), whole: entry.found.ok() }
    }
}

impl LoggedPacket {
    pub(super) fn is_whole(&self) -> bool {
        self.whole.is_some()
    }

    pub(super) fn is_dispatch(&self) -> bool {
        [Field::Grid, Field::Workgroup, Field::ClusterCount]
            .iter()
            .any(|&field| self.record.has(field))
    }

    pub(super) fn number(&self, field: Field) -> Option<u64> {
        self.record.get(field).first().copied()
    }

    pub(super) fn sizes(&self, field: Field) -> Option<[u64; 3]> {
        self.record.get(field).try_into().ok()
    }

    pub(super) fn kernel_object(&self) -> Option<u64> {
        self.number(Field::Kernel)
    }

    /// Whether both have the same kernel object and, as far as they show, the same kernargs.
    pub(super) fn is_same_launch(&self, other: &Self) -> bool {
        self.kernel_object().is_some()
            && [Field::Kernel, Field::Kernarg].iter().all(|&field| {
                self.number(field)
                    .zip(other.number(field))
                    .is_none_or(|(ours, theirs)| ours == theirs)
            })
    }

    /// What is surely wrong with the fields that are there, if the queue stopped with `status`.
    pub(super) fn errors(&self, gfx: Option<GfxTarget>, status: Option<Status>) -> Vec<Remark> {
        // A wrong `setup` or a retired header would hide what is wrong with the other fields.
        let body = self.record.padded_dispatch().map(|packet| Found {
            is_extended_dispatch: self.record.is_extended_dispatch(),
            ..Found::new(packet, Position::Line(0))
        });
        let is_sure = |remark: &Remark| match remark.status {
            // The limits of the segments differ between GPUs.
            Some(Status::INVALID_ALLOCATION | Status::OUT_OF_RESOURCES) => {
                gfx.is_some() || remark.status == status
            }
            // HIP sets `setup` itself, and some of its logs show it before that.
            Some(Status::INCOMPATIBLE_ARGUMENTS) if self.number(Field::Setup) == Some(0) => {
                remark.status == status
            }
            Some(_) => true,
            // A trimmed address looks misaligned.
            None => self.is_whole(),
        };
        let mut errors = Vec::new();
        for found in self.whole.iter().chain(&body) {
            for remark in dump::examine(found, gfx.map(Agent::Gpu)).1 {
                if remark.severity == Severity::Error
                    && is_sure(&remark)
                    && !errors.contains(&remark)
                {
                    errors.push(remark);
                }
            }
        }
        errors
    }
}

/// The fields that are there, under the names that `aql decode` prints.
impl fmt::Display for LoggedPacket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        type Print = fn(&[u64]) -> String;
        let list: Print = |values| format!("{values:?}");
        let bytes: Print = |values| values[0].to_string();
        let hex: Print =
            |values| values.iter().map(|value| format!("{value:#x}")).collect::<Vec<_>>().join(" ");
        let fields = [
            ("header", Field::Header, hex),
            ("grid_size", Field::Grid, list),
            ("cluster_count", Field::ClusterCount, list),
            ("cluster_size", Field::ClusterSize, list),
            ("workgroup_size", Field::Workgroup, list),
            ("private_segment_size", Field::PrivateSize, bytes),
            ("group_segment_size", Field::GroupSize, bytes),
            ("kernel_object", Field::Kernel, hex),
            ("kernarg_address", Field::Kernarg, hex),
            ("dependencies", Field::Dependencies, hex),
        ];
        let given = fields.iter().filter(|&&(_, field, _)| self.record.has(field));
        let printed: Vec<_> = given
            .map(|&(name, field, print)| format!("{name} {}", print(self.record.get(field))))
            .collect();
        f.write_str(&printed.join(", "))
    }
}
