//! The readers of `aql decode`, on any input.
#![no_main]

use std::io::{self, Read};

use aql_core::Severity;
use aql_diagnose::dump::{self, Event, Position};

/// A `*` in a hexdump can stand for a whole ring, and would slow the search down.
const MAX_EVENTS: usize = 256;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let events = read(input);
    let is_answer = |event: &Event| !matches!(event, Event::Problem(problem) if problem.severity() == Severity::Warning);
    assert!(events.iter().any(is_answer));
    events.iter().for_each(|event| check(event, input));
    assert_eq!(read(Trickle(input)), events);

    let is_text = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n');
    if let Ok(text) = str::from_utf8(input)
        && !input.is_empty()
        && !text.starts_with("%PDF-")
        && input.iter().all(is_text)
    {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(utf16.as_slice()), events);
    }
});

fn read(input: impl Read) -> Vec<Event> {
    let mut events = Vec::new();
    let result = dump::read(input, |event| {
        events.push(event);
        if events.len() < MAX_EVENTS { Ok(()) } else { Err(io::ErrorKind::QuotaExceeded.into()) }
    });
    assert_eq!(result.is_err(), events.len() == MAX_EVENTS);
    events
}

fn check(event: &Event, input: &[u8]) {
    let (position, text) = match event {
        Event::Problem(problem) => (problem.position, problem.to_string()),
        Event::Packet(found) => {
            if let Position::Offset(offset) = found.position {
                assert!(input[offset as usize..].starts_with(found.packet.as_bytes()));
            }
            let (_, remarks) = dump::examine(found, None);
            (found.position, remarks.into_iter().map(|remark| remark.message).collect())
        }
    };
    assert!(!text.contains(char::is_control));
    match position {
        Position::Offset(offset) => assert!(offset <= input.len() as u64),
        Position::Line(line) => {
            let breaks = input.iter().filter(|byte| matches!(byte, b'\n' | b'\r')).count();
            assert!((1..=breaks as u64 + 1).contains(&line));
        }
    }
}

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(7);
        self.0.read(&mut buffer[..length])
    }
}
