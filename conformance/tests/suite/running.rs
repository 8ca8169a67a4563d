//! Running rules in this process.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use aql_conformance::{Deviations, DeviationsError, Factory, Failure, Options, Outcome, Rule};
use aql_core::{Packet, PacketId, PacketType};
use aql_queue::{PacketSource, Ring};
use hsa_backend::mock::{Mock, MockRing};
use hsa_backend::{Access, Agent, Error};

fn rule(id: &str) -> &'static Rule {
    Rule::find(id).unwrap()
}

/// Checks that every rule that needs no window passes on the mock of each seed.
fn sweep(seeds: Range<u64>, options: &Options) {
    let rules = Rule::all().filter(|rule| !rule.id.starts_with("WINDOW"));
    let jobs: Vec<_> = seeds.flat_map(|seed| rules.clone().map(move |rule| (seed, rule))).collect();
    let next = AtomicUsize::new(0);
    let problems = Mutex::new(Vec::new());
    let options =
        options.clone().with_quiet_period(Duration::from_millis(2)).with_iteration_scale(0.25);
    thread::scope(|scope| {
        // Rules mostly sleep, so it helps to have more threads than cores.
        for _ in 0..8 {
            scope.spawn(|| {
                while let Some(&(seed, rule)) = jobs.get(next.fetch_add(1, Relaxed)) {
                    let outcome = rule.run(
                        &Factory::mock(Mock::builder().awkward(seed)),
                        &options.clone().with_seed(seed),
                    );
                    if !matches!(outcome, Outcome::Pass { .. }) {
                        problems
                            .lock()
                            .unwrap()
                            .push(format!("seed {seed}, {}: {outcome:?}", rule.id));
                    }
                }
            });
        }
    });
    assert_eq!(problems.into_inner().unwrap(), [""; 0]);
}

#[test]
fn every_rule_passes_with_every_quirk() {
    sweep(15..16, &Options::default());
}

#[test]
fn every_rule_passes_with_the_direct_doorbell() {
    sweep(0..1, &Options::default().with_access(Access::Direct));
}

#[test]
#[ignore = "slow; CI's test stage runs it"]
fn every_rule_passes_with_every_set_of_quirks() {
    sweep(0..16, &Options::default());
}

/// Shows each packet to a closure, which may change it.
struct Tap<F>(Box<dyn PacketSource + Send>, F);

impl<F: Fn(Packet) -> Packet> PacketSource for Tap<F> {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        self.0.fetch().map(|(id, packet)| (id, self.1(packet)))
    }

    fn retire(&mut self, end: PacketId) {
        self.0.retire(end);
    }
}

/// A mock with a tap on each queue, and the rings that it has made.
fn tapped(
    tap: impl Fn(Packet) -> Packet + Clone + Send + Sync + 'static,
) -> (Factory, mpsc::Receiver<Arc<MockRing>>) {
    let (made, rings) = mpsc::channel();
    let builder = Mock::builder().intercept(move |mut wiring| {
        let _ = made.send(Arc::clone(&wiring.ring));
        wiring.source = Box::new(Tap(wiring.source, tap.clone()));
        wiring
    });
    (Factory::mock(builder), rings)
}

fn assert_drained(ring: &MockRing) {
    assert_ne!(ring.write_index().get(), 0);
    assert_eq!(ring.read_index(), ring.write_index());
}

#[test]
fn a_failure_names_its_packet_and_leaves_no_queue_parked() {
    let (factory, rings) = tapped(|packet| match packet.header().packet_type() {
        PacketType::BarrierOr => {
            packet.with_header(packet.header().with_packet_type(PacketType::BarrierAnd))
        }
        _ => packet,
    });
    let outcome = rule("BAR-03").run(&factory, &Options::default().with_deadline_scale(0.2));
    let failure = outcome.failure().unwrap();
    assert_eq!(failure.expected, "the completion signal falls to 0");
    let (seen, ring) = failure.seen.split_once("; queue ").unwrap();
    assert_eq!(seen, "it is 1 after 2.0s");
    let position =
        "read index 0, write index 1, ids last rung [0], and at the read index barrier-OR";
    assert!(ring.contains(position), "{ring}");
    assert!(failure.packets[0].contains("packet 0 (this one): barrier-OR"), "{failure:?}");
    assert_drained(&rings.recv().unwrap());
}

#[test]
fn an_interrupt_opens_the_gates_and_fills_the_gaps() {
    for id in ["BAR-08", "ORDER-01", "ORDER-03"] {
        let flag = Arc::new(AtomicBool::new(false));
        let options = Options::default()
            .with_interrupt(Arc::clone(&flag))
            .with_quiet_period(Duration::from_secs(3600));
        let (factory, rings) = tapped(move |packet| {
            flag.store(true, Relaxed);
            packet
        });
        assert_eq!(rule(id).run(&factory, &options).detail(), "the run was interrupted");
        assert_drained(&rings.recv().unwrap());
    }
}

#[test]
fn a_panic_or_an_agent_that_does_not_open_is_a_failure() {
    let seen =
        |factory| rule("BAR-01").run(&factory, &Options::default()).failure().unwrap().seen.clone();
    assert_eq!(
        seen(Factory::new(|| -> Result<Agent, Error> { panic!("on fire") })),
        "a panic: on fire"
    );
    assert_eq!(seen(Factory::new(|| Err("unplugged"))), "unplugged");
}

#[test]
fn a_call_that_never_returns_is_a_failure() {
    let (_end_of_test, never) = mpsc::channel::<()>();
    let never = Mutex::new(never);
    let factory = Factory::mock(Mock::builder().intercept(move |wiring| {
        let _ = never.lock().unwrap().recv();
        wiring
    }));
    let outcome = rule("BAR-01").run(&factory, &Options::default().with_deadline_scale(0.001));
    assert_eq!(outcome.failure().unwrap().expected, "every call into the agent returns");
}

#[test]
fn a_deviation_excuses_only_what_it_describes() {
    let status = |id, runtime, seen| {
        let failed = Outcome::Fail(Failure::new("a queue", seen));
        Deviations::default().excuse(rule(id), runtime, failed).status()
    };
    assert_eq!(status("QUEUE-04", "ROCr 1.14.0", "INVALID_ARGUMENT"), "deviation");
    assert_eq!(status("QUEUE-03", "ROCr 1.14.0", "INVALID_ARGUMENT"), "fail");
    assert_eq!(status("QUEUE-04", "another", "INVALID_ARGUMENT"), "fail");
    assert_eq!(status("QUEUE-04", "ROCr 1.14.0", "a crash"), "fail");
}

#[test]
fn a_bad_list_of_deviations_is_refused() {
    let list =
        |entry| Deviations::from_json(&format!(r#"{{"version": 1, "deviations": [{entry}]}}"#));
    assert!(list(r#"{"id": "bar-01", "reason": ""}"#).is_ok());
    assert!(matches!(
        list(r#"{"id": "BAR-99", "reason": ""}"#),
        Err(DeviationsError::NoSuchRule(_))
    ));
    assert!(matches!(
        list(r#"{"id": "BAR-01", "reason": "", "saw": ""}"#),
        Err(DeviationsError::Syntax(_))
    ));
    assert!(matches!(Deviations::from_json(r#"{"version": 2}"#), Err(DeviationsError::Version(2))));
}
