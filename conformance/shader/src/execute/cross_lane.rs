//! Moves between the lanes of a wave.

use super::Executor;
use super::vector::{DESTINATION_POSITION, indexed};
use crate::Cause;
use crate::instruction::{Dpp, Memory, Operand, Pattern};
use crate::signature::Type::B32;
use crate::table::{Access, CrossLane, LANES, Lanes};
use crate::wave::lanes_in;

const ROW: usize = 16;

/// Each two bits of `lanes` pick one lane of a group of four.
fn within_quad(lanes: usize, lane: usize) -> usize {
    lane & !3 | lanes >> (2 * (lane & 3)) & 3
}

/// The lane from which `lane` reads.
fn dpp_source(pattern: Pattern, lane: usize) -> Option<usize> {
    let (row, column) = (lane - lane % ROW, lane % ROW);
    match pattern {
        Pattern::Quad(lanes) => Some(within_quad(lanes, lane)),
        Pattern::RowShiftLeft(count) => (column + count < ROW).then_some(lane + count),
        Pattern::RowShiftRight(count) => column.checked_sub(count).map(|column| row + column),
        Pattern::RowRotateRight(count) => Some(row + (column + ROW - count) % ROW),
        Pattern::WaveShiftLeft => (lane + 1 < LANES).then_some(lane + 1),
        Pattern::WaveRotateLeft => Some((lane + 1) % LANES),
        Pattern::WaveShiftRight => lane.checked_sub(1),
        Pattern::WaveRotateRight => Some((lane + LANES - 1) % LANES),
        Pattern::RowMirror => Some(lane ^ 15),
        Pattern::HalfRowMirror => Some(lane ^ 7),
        Pattern::Broadcast15 => row.checked_sub(1),
        Pattern::Broadcast31 => (lane >= 32).then_some(31),
        Pattern::RowBroadcast(column) => Some(row + column),
    }
}

/// Permutes a source, and gives the lanes that are to be written.
pub(super) fn dpp(dpp: Dpp, values: &mut Lanes, exec: u64) -> u64 {
    let before = *values;
    let mut written = 0;
    for lane in lanes_in(exec) {
        let source = dpp_source(dpp.pattern, lane).filter(|source| exec >> source & 1 == 1);
        let is_enabled = dpp.row_mask >> (lane / ROW) & dpp.bank_mask >> (lane / 4 % 4) & 1 == 1;
        values[lane] = source.map_or(0, |source| before[source]);
        written |= u64::from(is_enabled && (source.is_some() || dpp.bound_ctrl)) << lane;
    }
    written
}

impl Executor<'_> {
    pub(super) fn cross_lane(
        &mut self,
        kind: CrossLane,
        destination: Operand,
        source: Operand,
        lane: Operand,
    ) -> Result<(), Cause> {
        let wave = &mut *self.wave;
        let source = indexed(wave, source, 0)?;
        let destination = indexed(wave, destination, DESTINATION_POSITION)?;
        let lane = match kind {
            CrossLane::ReadFirst => lanes_in(wave.exec()).next().unwrap_or(0),
            _ => wave.scalar(lane, B32)? as usize % LANES,
        };
        match kind {
            CrossLane::ReadFirst | CrossLane::Read => {
                let value = wave.vgprs(source, 1)?[0][lane];
                wave.set_scalar(destination, B32, value.into())
            }
            CrossLane::Write => {
                let value = wave.scalar(source, B32)? as u32;
                wave.vgprs(destination, 1).map(|registers| registers[0][lane] = value)
            }
            CrossLane::Swap => {
                let [first, second] = &mut self.buffers.results;
                wave.read(source, B32, first)?;
                wave.read(destination, B32, second)?;
                wave.write(destination, 1, first, wave.exec())?;
                wave.write(source, 1, second, wave.exec())
            }
        }
    }

    /// The DS instructions that use no memory. `operand` is the one in the place of an address.
    pub(super) fn shuffle(&mut self, memory: &Memory, operand: Operand) -> Result<(), Cause> {
        let exec = self.wave.exec();
        let offset = memory.offset as usize;
        let [operands, data, ..] = &mut self.buffers.sources;
        self.wave.read(operand, B32, operands)?;
        if !matches!(memory.access, Access::Swizzle) {
            self.wave.read(memory.data[0], B32, data)?;
        }
        let of_lane =
            |values: &Lanes, lane: usize| if exec >> lane & 1 == 1 { values[lane] } else { 0 };
        let mut results = [0; LANES];
        for lane in lanes_in(exec) {
            let addressed = (operands[lane] as usize).wrapping_add(offset) / 4 % LANES;
            match (memory.access, offset) {
                (Access::Permute, _) => results[addressed] = data[lane],
                (Access::BackwardPermute, _) => results[lane] = of_lane(data, addressed),
                (_, 0..0x8000) => {
                    let within_half = (lane & offset | offset >> 5) ^ offset >> 10;
                    results[lane] = of_lane(operands, lane & 32 | within_half & 31);
                }
                (_, 0x8000..0xc000) => results[lane] = of_lane(operands, within_quad(offset, lane)),
                _ => return Err(Cause::Unsupported("the rotating and FFT swizzles")),
            }
        }
        self.wave.write(memory.destination, 1, &results, exec)
    }
}
