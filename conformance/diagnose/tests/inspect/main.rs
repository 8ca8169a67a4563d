//! Inspection of made-up processes. `.ci/rocr/inspect.sh` inspects real ones.

mod causes;
mod process;
mod reading;

use aql_core::{BarrierAnd, Packet, SignalHandle};
use aql_diagnose::inspect::FindingKind;

use self::process::Process;

const NONE: SignalHandle = SignalHandle::NULL;

fn barrier(dependency: SignalHandle, completion: SignalHandle) -> Packet {
    BarrierAnd::new().with_dependencies([dependency]).with_completion_signal(completion).build()
}

/// Asserts the kind of each finding, and a part of its message.
#[track_caller]
fn assert_findings(process: &Process, expected: &[(FindingKind, &str)]) {
    let findings = process.inspect().findings;
    assert_eq!(findings.len(), expected.len(), "{findings:#?}");
    for (finding, (kind, text)) in findings.iter().zip(expected) {
        assert!(finding.kind == *kind && finding.message.contains(text), "{finding:#?}");
    }
}
