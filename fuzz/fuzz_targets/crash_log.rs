//! The reader of `aql diagnose`, on any input.
#![no_main]

use aql_diagnose::crash::{Incident, Log, Options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(incidents) = read(input) else { return };
    let lines = input.iter().filter(|byte| matches!(byte, b'\n' | b'\r')).count() + 1;
    assert!(incidents.is_sorted_by_key(|incident| incident.line));
    for incident in &incidents {
        assert!((1..=lines as u64).contains(&incident.line));
        // At the least, what happened and what is to blame.
        assert!(incident.explanation.len() >= 2);
        for text in incident.explanation.iter().chain(&incident.kernel) {
            assert!(text.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{text:?}");
        }
    }

    if input.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        let text = String::from_utf8_lossy(input);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(&utf16), Some(incidents));
    }
});

fn read(input: &[u8]) -> Option<Vec<Incident>> {
    Log::read(input, &Options::default()).ok().map(|log| log.incidents())
}
