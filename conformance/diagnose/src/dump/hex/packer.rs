//! Gathers hex digits into packets, and settles their byte order.

use aql_core::{AgentLimits, Decoded, Packet, PacketType};

use super::nibble;
use crate::dump::{Cause, Doubt, Error, Found, Position, Problem, Sink};

pub(super) const PACKET_DIGITS: usize = 2 * Packet::SIZE;

/// With fewer digits than this, hex that is no whole packet is taken for ordinary text.
const MIN_FRAGMENT_DIGITS: usize = 32;

/// What a group of digits stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Order {
    /// Bytes as they lie in memory.
    #[default]
    Memory,
    /// Little-endian words of this many bytes.
    Words(usize),
    /// Words, unless only reading them as bytes gives a valid packet.
    LikelyWords(usize),
    /// Bytes or words, whichever gives the more valid packet.
    Either(usize),
}

/// What the text so far says about hex that is not clearly a packet.
#[derive(Debug, Default)]
pub(super) struct Context {
    /// A log has numbers of all kinds, so there a packet must have a known type to be one.
    pub(super) is_in_log: bool,
    /// The longest hex that was passed over, to be reported if the input has nothing better.
    pub(super) best_fragment: Option<(usize, Problem)>,
}

/// One run of hex.
#[derive(Debug, Default)]
pub(super) struct Packer {
    order: Order,
    digits: Vec<u8>,
    first_line: u64,
    /// The address of the run's first byte, if the text gives one.
    address: Option<u64>,
    packets: u64,
    /// Whether the run has turned out not to be readable as packets.
    is_ignored: bool,
}

impl Packer {
    pub(super) fn new(order: Order, address: Option<u64>) -> Self {
        Self { order, address, ..Self::default() }
    }

    /// Packets start at this address and at every 64 bytes after it.
    pub(super) fn base(&self) -> u64 {
        self.address.unwrap_or(0)
    }

    /// The digits of the packet in progress.
    pub(super) fn pending(&self) -> usize {
        self.digits.len()
    }

    pub(super) fn push(
        &mut self,
        digits: &str,
        line: u64,
        context: &Context,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        for digit in digits.bytes() {
            if self.digits.is_empty() {
                self.first_line = line;
            }
            self.digits.push(nibble(digit));
            if self.digits.len() == PACKET_DIGITS && !self.realign(line, context, sink)? {
                self.emit(context, sink)?;
                self.digits.clear();
            }
        }
        Ok(())
    }

    /// Gives up the packet in progress, if there is one, as cut short.
    pub(super) fn cut(&mut self, context: &mut Context, sink: &mut Sink<'_>) -> Result<(), Error> {
        if self.digits.is_empty() {
            return Ok(());
        }
        self.fail(self.first_line, Cause::CutShort { bytes: self.digits.len() / 2 }, context, sink)
    }

    /// Gives up the packet in progress, and says why unless the run may be ordinary text.
    pub(super) fn fail(
        &mut self,
        line: u64,
        cause: Cause,
        context: &mut Context,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        let position = Position::Line(line);
        let digits = self.digits.len();
        let is_packet =
            self.packets > 0 || digits >= MIN_FRAGMENT_DIGITS && self.starts_like_packet();
        self.digits.clear();
        if self.is_ignored {
            return Ok(());
        }
        if is_packet {
            return sink.problem(position, cause);
        }
        if digits > context.best_fragment.map_or(0, |(most, _)| most) {
            context.best_fragment = Some((digits, Problem { position, cause }));
        }
        Ok(())
    }

    /// Handles a dump whose address is not a multiple of 64. If it starts with a published packet,
    /// that may be a copy on a stack, and is read as it is. Otherwise the first rows are missing, so
    /// this reports that, skips to the next slot and returns true.
    fn realign(
        &mut self,
        line: u64,
        context: &Context,
        sink: &mut Sink<'_>,
    ) -> Result<bool, Error> {
        let address = self.base();
        let skipped = address.wrapping_neg() % Packet::SIZE as u64;
        let is_live = |size| {
            let packet = self.reading(size);
            let is_zero = packet.dwords()[0] == 0;
            has_known_type(packet)
                && packet.header().packet_type() != PacketType::Invalid
                && !is_zero
        };
        if skipped == 0
            || self.packets > 0
            || context.is_in_log
            || is_live(self.word_size())
            || is_live(1) && !matches!(self.order, Order::Words(_))
        {
            return Ok(false);
        }
        sink.problem(Position::Line(self.first_line), Cause::MidSlot { address })?;
        self.digits.drain(..2 * skipped as usize);
        self.address = Some(address.wrapping_add(skipped));
        self.first_line = line;
        Ok(true)
    }

    fn emit(&mut self, context: &Context, sink: &mut Sink<'_>) -> Result<(), Error> {
        self.is_ignored |= context.is_in_log && self.packets == 0 && !self.starts_like_packet();
        if self.is_ignored {
            return Ok(());
        }
        let position = Position::Line(self.first_line);
        let packet = match self.settle_order() {
            Ok(word_size) => self.reading(word_size),
            Err(cause) => {
                self.is_ignored = true;
                return sink.problem(position, cause);
            }
        };
        let address =
            self.address.map(|first| first.wrapping_add(self.packets * Packet::SIZE as u64));
        let doubt = address
            .filter(|address| !address.is_multiple_of(64))
            .map(|address| Doubt::Unaligned { address });
        self.packets += 1;
        sink.packet(Found { doubt, ..Found::new(packet, position) })
    }

    /// The size of the words to reverse. The first packet whose two readings differ decides it.
    fn settle_order(&mut self) -> Result<usize, Cause> {
        let size = self.word_size();
        let (Order::LikelyWords(_) | Order::Either(_)) = self.order else {
            return Ok(size);
        };
        let as_bytes = self.reading(1);
        let as_words = self.reading(size);
        if as_bytes == as_words {
            return Ok(size);
        }
        self.order = match (self.order, Validity::of(as_bytes), Validity::of(as_words)) {
            (Order::LikelyWords(_), Validity::Valid, Validity::Malformed) => Order::Memory,
            (Order::LikelyWords(_), ..) => Order::Words(size),
            (_, bytes, words) if bytes > words => Order::Memory,
            (_, bytes, words) if bytes < words => Order::Words(size),
            _ => return Err(Cause::AmbiguousOrder { digits: size * 2 }),
        };
        Ok(self.word_size())
    }

    fn word_size(&self) -> usize {
        match self.order {
            Order::Memory => 1,
            Order::Words(size) | Order::LikelyWords(size) | Order::Either(size) => size,
        }
    }

    /// The digits so far as words of `word_size` bytes, padded with zeros.
    fn reading(&self, word_size: usize) -> Packet {
        let mut bytes = [0; Packet::SIZE];
        for (byte, [high, low]) in bytes.iter_mut().zip(self.digits.as_chunks().0) {
            *byte = high << 4 | low;
        }
        bytes.chunks_mut(word_size).for_each(<[u8]>::reverse);
        Packet::from_bytes(bytes)
    }

    fn starts_like_packet(&self) -> bool {
        let is_known = |size| has_known_type(self.reading(size));
        is_known(self.word_size()) || !matches!(self.order, Order::Words(_)) && is_known(1)
    }
}

pub(super) fn has_known_type(packet: Packet) -> bool {
    !matches!(packet.header().packet_type(), PacketType::Unknown { .. })
}

/// How well a reading works as a packet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Validity {
    Malformed,
    /// A free slot, or a packet with warnings.
    Tolerable,
    Valid,
}

impl Validity {
    fn of(packet: Packet) -> Self {
        let mut limits = AgentLimits::DEFAULT;
        limits.agent_dispatch = true;
        let decoded = packet.decode(limits.dialect);
        let findings = decoded.validate(&limits);
        match decoded {
            _ if findings.has_errors() => Self::Malformed,
            Decoded::Invalid(_) => Self::Tolerable,
            _ if findings.is_empty() => Self::Valid,
            _ => Self::Tolerable,
        }
    }
}
