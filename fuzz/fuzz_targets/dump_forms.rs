//! Any packets, printed as a tool would and wrapped as a terminal would, are read back unchanged.
#![no_main]

use aql_core::{Decoded, Dialect, Packet, SignalHandle};
use aql_diagnose::dump::{self, Event};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [form, width, quoting, slots @ ..] = input else {
        return;
    };
    let mut packets: Vec<_> =
        slots.as_chunks().0.iter().take(4).copied().map(Packet::from_bytes).collect();
    let bytes: Vec<_> = packets.iter().flat_map(|packet| packet.into_bytes()).collect();
    let rows = bytes.chunks(16).zip((0usize..).step_by(16));
    let lines: Vec<String> = match form % 6 {
        0 => packets.iter().map(|packet| format!("{packet:x}")).collect(),
        1 => packets.iter().map(|packet| words(packet.as_bytes(), 4, " ")).collect(),
        2 => rows
            .map(|(row, at)| format!("{at:08x}: {}  {}", groups(row, 2), characters(row)))
            .collect(),
        3 => rows
            .map(|(row, at)| {
                format!(
                    "{at:08x}  {}  {}  |{}|",
                    groups(&row[..8], 1),
                    groups(&row[8..], 1),
                    characters(row)
                )
            })
            .collect(),
        4 => rows
            .map(|(row, at)| format!("{:#x}:\t{}", 0x7f00_0000_0000 + at, words(row, 8, "\t")))
            .collect(),
        _ => {
            let lines;
            (packets, lines) = packets.into_iter().filter_map(log_line).unzip();
            lines
        }
    };
    if packets.is_empty() {
        return;
    }

    let quote = ["", "> "][usize::from(quoting % 2)];
    let pieces = lines.iter().flat_map(|line| line.as_bytes().chunks(40 + usize::from(*width)));
    let text: String =
        pieces.map(|piece| format!("{quote}{}\n", str::from_utf8(piece).unwrap())).collect();
    let mut found = Vec::new();
    dump::read(text.as_bytes(), |event| {
        match event {
            Event::Packet(packet) => found.push(packet.packet),
            Event::Problem(problem) => panic!("{problem}\n{text}"),
        }
        Ok(())
    })
    .unwrap();
    assert_eq!(found, packets, "\n{text}");
});

fn digits<'a>(bytes: impl Iterator<Item = &'a u8>) -> String {
    bytes.map(|byte| format!("{byte:02x}")).collect()
}

fn groups(row: &[u8], size: usize) -> String {
    row.chunks(size).map(|group| digits(group.iter())).collect::<Vec<_>>().join(" ")
}

fn words(row: &[u8], size: usize, separator: &str) -> String {
    row.chunks(size)
        .map(|word| format!("0x{}", digits(word.iter().rev())))
        .collect::<Vec<_>>()
        .join(separator)
}

/// Leaves out the few characters with which a wrapped column could spell a row or a record.
fn characters(row: &[u8]) -> String {
    let is_shown = |byte: &u8| byte.is_ascii_graphic() && !b":*=\\".contains(byte);
    row.iter().map(|byte| if is_shown(byte) { char::from(*byte) } else { '.' }).collect()
}

/// HIP's line for a packet, and the packet without the reserved bytes that the line leaves out.
fn log_line(packet: Packet) -> Option<(Packet, String)> {
    let list = |signals: [SignalHandle; 5]| signals.map(|signal| signal.to_string()).join(", ");
    let signal = packet.completion_signal();
    let mut bytes = packet.into_bytes();
    let (label, fields) = match packet.decode(Dialect::Gfx9) {
        Decoded::KernelDispatch(d) => {
            bytes[10..12].fill(0);
            let fields = format!(
                "setup={}, grid={:?}, workgroup={:?}, private_seg_size={}, group_seg_size={}, kernel_obj={}, \
                 kernarg_address={}, completion_signal={signal}, correlation_id={}",
                d.setup(),
                d.grid_size(),
                d.workgroup_size(),
                d.private_segment_size(),
                d.group_segment_size(),
                d.kernel_object(),
                d.kernarg_address(),
                d.correlation_id(),
            );
            ("Dispatch", fields)
        }
        Decoded::BarrierAnd(barrier) => {
            bytes[2..8].fill(0);
            bytes[48..56].fill(0);
            (
                "BarrierAND",
                format!(
                    "dep_signal=[{}], completion_signal={signal}",
                    list(barrier.dependencies())
                ),
            )
        }
        _ => return None,
    };
    let header = packet.header();
    let line = format!(
        ":4:rocvirtual.cpp :1076: 12345 us: id=1, {label} Header = {:#x} (type={}, barrier={}, acquire={}, release={}), \
         {fields}, rptr=1, wptr=2",
        header.into_bits(),
        header.packet_type().into_bits(),
        u8::from(header.barrier()),
        header.acquire().into_bits(),
        header.release().into_bits(),
    );
    Some((Packet::from_bytes(bytes), line))
}
