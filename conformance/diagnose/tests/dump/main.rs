//! The readers of dumps and logs.

mod forms;
mod mangling;
mod packets;
mod problems;
mod reading;

use aql_core::Packet;
use aql_diagnose::dump::{self, Event, Found, Problem};

#[derive(Debug, Default)]
struct Outcome {
    found: Vec<Found>,
    problems: Vec<Problem>,
}

impl Outcome {
    fn of(input: impl AsRef<[u8]>) -> Self {
        let mut outcome = Self::default();
        let collect = |event| {
            match event {
                Event::Packet(found) => outcome.found.push(found),
                Event::Problem(problem) => outcome.problems.push(problem),
            }
            Ok(())
        };
        dump::read(input.as_ref(), collect).unwrap();
        outcome
    }

    fn packets(&self) -> Vec<Packet> {
        self.found.iter().map(|found| found.packet).collect()
    }
}

#[track_caller]
fn assert_reads(what: &str, input: impl AsRef<[u8]>, expected: &[Packet]) {
    let outcome = Outcome::of(&input);
    let text = String::from_utf8_lossy(input.as_ref());
    assert!(outcome.problems.is_empty(), "{what}: {}\n{text}", outcome.problems[0]);
    assert!(outcome.packets() == expected, "{what}: got {:#?}\n{text}", outcome.packets());
}
