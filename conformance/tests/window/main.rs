//! The host's side of a window, with an agent that is absent, dies or writes nonsense.
//!
//! `.ci/run firmware` tests it with agents that work.

mod agent;

use std::sync::Arc;
use std::time::Duration;

use aql_conformance::window::{self, WindowError};
use aql_core::{BarrierAnd, DeviceAddress, PacketId, Status};
use aql_window::{Capabilities, Command, Description, FaultReport, Operation};
use hsa_backend::{Agent, MemoryKind, Queue, QueueError, Until, WaitError};

use crate::agent::{BASE, FakeAgent, SIZE};

/// For a wait that should end at once.
const LONG: Duration = Duration::from_secs(60);
/// For a wait that must time out.
const SHORT: Duration = Duration::from_millis(50);
/// For a host that has waits of both kinds.
const MEDIUM: Duration = Duration::from_secs(2);

fn open(fake: &FakeAgent, timeout: Duration) -> Result<Agent, WindowError> {
    window::open_with_timeout(fake.file.path(), timeout)
}

fn failure(queue: &Queue, signal: &hsa_backend::Signal) -> Arc<QueueError> {
    match queue.wait(signal, Until::ZERO, LONG) {
        Err(WaitError::Failed(error)) => error,
        other => panic!("the queue did not fail: {other:?}"),
    }
}

#[test]
fn a_file_with_no_live_agent_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let with = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        window::open_with_timeout(&file, SHORT).unwrap_err()
    };
    assert!(matches!(window::open("no-such-file"), Err(WindowError::File { .. })));
    assert!(matches!(with(&[]), WindowError::NotAWindow { .. }));
    assert!(matches!(with(&[b'x'; 4096]), WindowError::NotAWindow { .. }));
    assert!(matches!(with(&[0; 4096]), WindowError::Absent { .. }));

    let mut fake = FakeAgent::new();
    fake.stop();
    assert!(matches!(open(&fake, SHORT), Err(WindowError::Absent { .. })));
    fake.state.window().header().version.store(2);
    assert!(matches!(open(&fake, LONG), Err(WindowError::Version(2))));
}

#[test]
fn a_description_that_cannot_be_right_is_refused_by_field() {
    let refused = |change: fn(&mut Description)| match open(&FakeAgent::described(change), LONG) {
        Err(WindowError::Description { field, .. }) => field,
        other => panic!("{other:?}"),
    };
    assert_eq!(refused(|agent| agent.size.set(0)), "size");
    assert_eq!(refused(|agent| agent.size.set(2 * SIZE as u64)), "size");
    assert_eq!(refused(|agent| agent.base.set(BASE + 64)), "base");
    assert_eq!(refused(|agent| agent.base.set(u64::MAX << 12)), "base");
    assert_eq!(refused(|agent| agent.max_queues.set(0)), "max_queues");
    assert_eq!(refused(|agent| agent.min_queue_size.set(3)), "min_queue_size");
    assert_eq!(refused(|agent| agent.max_queue_size.set(2)), "max_queue_size");
    assert_eq!(refused(|agent| agent.max_queue_size.set(1 << 31)), "max_queue_size");
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let fake = FakeAgent::described(|agent| agent.name[..2].copy_from_slice(b"\x1b\xff"));
    assert_eq!(open(&fake, LONG).unwrap().info().name, "\u{fffd}\u{fffd}ke");
}

#[test]
fn an_agent_that_dies_ends_every_wait() {
    let mut fake = FakeAgent::new();
    let agent = open(&fake, MEDIUM).unwrap();
    let queue = agent.queue().build().unwrap();
    let signal = agent.signal(1).unwrap();
    fake.stop();
    assert!(failure(&queue, &signal).to_string().contains("no heartbeat"));
    assert!(agent.queue().build().unwrap_err().to_string().contains("the agent is lost"));
}

#[test]
fn an_agent_that_beats_but_does_not_answer_is_lost() {
    let fake = FakeAgent::new();
    *fake.state.answer.lock() = None;
    let error = open(&fake, MEDIUM).unwrap().signal(0).unwrap_err();
    assert!(error.to_string().contains("did not answer"), "{error}");
}

#[test]
fn an_agent_may_refuse_to_create_a_queue_but_not_to_destroy_one() {
    let fake = FakeAgent::new();
    let agent = open(&fake, LONG).unwrap();
    let queue = agent.queue().build().unwrap();
    *fake.state.answer.lock() = Some(Status::OUT_OF_RESOURCES);
    assert_eq!(agent.queue().build().unwrap_err().status(), Some(Status::OUT_OF_RESOURCES));
    assert!(queue.inactivate().unwrap_err().to_string().contains("refused to destroy"));
    // The agent may still write to what that queue names, so none of it is handed out again.
    assert!(agent.allocate(MemoryKind::FineGrained, 4).is_err());
}

#[test]
fn a_reported_fault_reaches_the_waiter_with_its_packet() {
    let fake = FakeAgent::new();
    let agent = open(&fake, LONG).unwrap();
    let queue = agent.queue().build().unwrap();
    let signal = agent.signal(1).unwrap();
    let shared: &aql_window::Queue = fake.state.window().get(queue.address()).unwrap();
    let packet = BarrierAnd::new().build();
    shared.fault.set(&FaultReport { id: 7.into(), packet });
    shared.error.store(0xdead);

    let error = failure(&queue, &signal);
    assert_eq!(
        (error.status, error.packet),
        (Status::new(0xdead), Some((PacketId::new(7), packet)))
    );
}

#[test]
fn a_description_that_changes_fails_the_queues() {
    let fake = FakeAgent::new();
    let agent = open(&fake, LONG).unwrap();
    let queue = agent.queue().build().unwrap();
    let signal = agent.signal(1).unwrap();
    let window = fake.state.window();
    window.header().description.set(&Description::new(&window, "another"));
    assert!(failure(&queue, &signal).to_string().contains("description has changed"));
}

#[test]
fn a_new_host_lets_a_killed_one_s_command_finish_and_then_resets() {
    let fake = FakeAgent::new();
    let abandoned = Command::new(Operation::CREATE_QUEUE, DeviceAddress::new(BASE + 4096));
    fake.state.window().header().ask(abandoned);
    open(&fake, LONG).unwrap().signal(0).unwrap();
    assert_eq!(
        *fake.state.commands.lock(),
        [abandoned, Command::new(Operation::RESET, DeviceAddress::NULL)]
    );
}

#[test]
fn a_second_host_waits_for_the_first_and_disturbs_nothing() {
    let fake = FakeAgent::new();
    let first = open(&fake, LONG).unwrap().signal(0).unwrap();
    let error = open(&fake, MEDIUM).unwrap().signal(0).unwrap_err();
    assert!(error.to_string().contains("another host"), "{error}");
    assert_eq!(fake.state.commands.lock().len(), 1);
    drop(first);
    open(&fake, LONG).unwrap().signal(0).unwrap();
}

#[test]
fn a_full_window_is_out_of_resources_until_something_is_freed() {
    let fake = FakeAgent::new();
    let agent = open(&fake, LONG).unwrap();
    let half = || agent.allocate(MemoryKind::FineGrained, SIZE / 2);
    let first = half().unwrap();
    first.write(0, &u32::MAX).unwrap();
    assert_eq!(half().unwrap_err().status(), Some(Status::OUT_OF_RESOURCES));
    drop(first);
    assert_eq!(half().unwrap().read::<u32>(0).unwrap(), 0);
}

#[test]
fn hardware_is_warned_of_risky_rules_unless_it_is_declared_emulated() {
    let fake = FakeAgent::described(|agent| agent.capabilities.set(Capabilities::HARDWARE.bits()));
    let conform = |options: &str| {
        let output = std::process::Command::new(env!("CARGO_BIN_EXE_aql"))
            .args("conform --format json --deadline-scale 0.001".split(' '))
            .args(["--rule", "QUEUE-03,ERR-01,ERR-05,ERR-06"])
            .arg(format!("--agent=window:{}", fake.file.path().display()))
            .args(options.split_whitespace())
            .output()
            .unwrap();
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let first_line = str::from_utf8(&output.stderr).unwrap().lines().next().unwrap();
        let warned_of = first_line.split_once("add --skip ").map_or("", |(_, ids)| ids);
        (report["agent"]["emulated"].as_bool().unwrap(), warned_of.to_owned())
    };
    assert_eq!(conform(""), (false, "ERR-01,ERR-06".into()));
    assert_eq!(conform("--hazardous --skip ERR-06"), (false, "ERR-01,ERR-05".into()));
    assert_eq!(conform("--skip ERR"), (false, String::new()));
    assert_eq!(conform("--emulated"), (true, String::new()));
}
