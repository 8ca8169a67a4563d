//! Each format still says all that the first release's did, in the same place.

use std::time::Duration;

use aql_conformance::{Failure, Outcome, Rule};
use roxmltree::{Document, Node};
use serde_json::Value;

use super::{Entry, Format, Identity, Report};

/// The run that the stored reports describe.
fn report() -> Report {
    let mut failure = Failure::new("the signal falls to 0", "it is 1 after 10.0s");
    failure.packets = vec!["queue 1, packet 0: <first>".into(), "queue 1, packet 1: \"&\"".into()];
    let reason = "ROCr refuses a size below the minimum".into();
    let outcomes = [
        ("QUEUE-01", Outcome::Pass { notes: Vec::new() }),
        ("QUEUE-02", Outcome::Pass { notes: vec!["a note".into(), "another".into()] }),
        ("QUEUE-04", Outcome::Deviation { reason, failure: Failure::new("4 slots", "a refusal") }),
        ("BAR-01", Outcome::Fail(failure)),
        ("BAR-02", Outcome::Skip { reason: "needs 2 queues at once".into() }),
    ];
    let entry = |(id, outcome)| Entry {
        rule: Rule::find(id).unwrap(),
        outcome,
        time: Duration::from_millis(250),
    };
    Report {
        agent: Identity {
            name: "gfx906".into(),
            emulated: true,
            product: "Emulated GPU".into(),
            isa: "amdgcn-amd-amdhsa--gfx906".into(),
            runtime: "ROCr 1.14.0".into(),
            library: Some("/opt/rocm/lib/libhsa-runtime64.so.1".into()),
            pci_address: Some("0000:03:00.0".into()),
        },
        environment: [("HSA_ENABLE_SDMA".into(), "0".into())].into(),
        seed: 7,
        command: "aql conform --agent rocm --seed 7 --rule".into(),
        entries: outcomes.map(entry).into(),
        stopped: Some("the run was interrupted".into()),
    }
}

/// That run's report, as the first release's version number would have it.
fn written(format: Format) -> String {
    format.document(&report()).replace(env!("CARGO_PKG_VERSION"), "0.1.0")
}

#[test]
fn text() {
    assert_eq!(written(Format::Text), include_str!("../../../../../tests/stored/v1/report.txt"));
}

#[test]
fn json() {
    /// Objects may have gained keys.
    fn assert_holds(today: &Value, stored: &Value) {
        match (today, stored) {
            (Value::Object(today), Value::Object(stored)) => {
                stored.iter().for_each(|(key, value)| assert_holds(&today[key], value));
            }
            (Value::Array(today), Value::Array(stored)) if today.len() == stored.len() => {
                today.iter().zip(stored).for_each(|(today, stored)| assert_holds(today, stored));
            }
            _ => assert_eq!(today, stored),
        }
    }
    let today = written(Format::Json);
    let stored = include_str!("../../../../../tests/stored/v1/report.json");
    assert_holds(&today.parse().unwrap(), &stored.parse().unwrap());
    // A program may read each result from its line while the run goes on.
    assert_eq!(today.lines().count(), stored.lines().count());
}

#[test]
fn junit() {
    /// Elements may have gained attributes, and the space between elements may differ.
    fn assert_holds(today: Node<'_, '_>, stored: Node<'_, '_>) {
        assert_eq!(today.tag_name(), stored.tag_name());
        for attribute in stored.attributes() {
            assert_eq!(today.attribute(attribute.name()), Some(attribute.value()), "{stored:?}");
        }
        let [text, stored_text] = [today, stored].map(|node| node.text().unwrap_or("").trim());
        assert_eq!(text, stored_text);
        let [today, stored] = [today, stored]
            .map(|node| node.children().filter(Node::is_element).collect::<Vec<_>>());
        assert_eq!(today.len(), stored.len(), "{stored:?}");
        today.into_iter().zip(stored).for_each(|(today, stored)| assert_holds(today, stored));
    }
    let today = written(Format::Junit);
    let stored = include_str!("../../../../../tests/stored/v1/report.xml");
    let [today, stored] = [&today, stored].map(|xml| Document::parse(xml).unwrap());
    assert_holds(today.root_element(), stored.root_element());
}
