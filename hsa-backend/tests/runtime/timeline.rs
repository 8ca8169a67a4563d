use std::collections::HashMap;

use hsa_backend::MemoryKind::{Device, FineGrained};
use hsa_backend::Timeline;
use hsa_backend::mock::{Mock, Quirks};
use serde_json::{Value, json};

use crate::support::*;

/// Each event that is not metadata, in order of time, with the name of its row.
fn events(timeline: &Timeline) -> Vec<(String, Value)> {
    let mut text = Vec::new();
    timeline.write_json(&mut text).unwrap();
    let file: Value = serde_json::from_slice(&text).unwrap();
    let all = file["traceEvents"].as_array().unwrap();
    let threads = all.iter().filter(|event| event["name"] == "thread_name");
    let rows: HashMap<_, _> =
        threads.map(|it| (&it["tid"], it["args"]["name"].as_str().unwrap())).collect();
    let steps = all.iter().filter(|event| event["ph"] != "M");
    steps.map(|event| (rows[&event["tid"]].into(), event.clone())).collect()
}

fn outline(timeline: &Timeline) -> Vec<String> {
    let line = |(row, event): (String, Value)| {
        format!("{row}: {} {}", event["ph"].as_str().unwrap(), event["name"].as_str().unwrap())
    };
    events(timeline).into_iter().map(line).collect()
}

fn end(event: &Value) -> f64 {
    event["ts"].as_f64().unwrap() + event["dur"].as_f64().unwrap()
}

on_each_agent! {
    fn it_shows_what_ran_on_two_queues(open) {
        let (agent, timeline) = (open(), Timeline::new());
        let adder = Adder::new(&agent);
        let mut stream = agent.queue().timeline(&timeline, "stream").build_stream().unwrap();
        let queue = agent.queue().timeline(&timeline, "queue").build().unwrap();
        let (device, host) = (floats(&agent, Device, &[0.0; 3]), floats(&agent, FineGrained, &[1.0; 3]));
        stream.label("upload").copy(&device, &host, LONG).unwrap();
        adder.launch(stream.label("say \"hi\"\n"), [&device; 3]);
        adder.launch(&mut stream, [&device; 3]);

        let (mut batch, done) = (agent.batch(), agent.signal(1).unwrap());
        batch.wait_for(stream.record(LONG).unwrap()).unwrap();
        adder.record(&mut batch, [&device; 3]).label("plain");
        adder.record(&mut batch, [&device; 3]).label("signalled").signal(&done);
        adder.record(&mut batch, [&device; 3]).label("last");
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();

        let expected = [
            "stream: X upload",
            "stream: X say \"hi\"\n",
            "stream: X vector_add",
            "queue: X plain",
            "queue: X signalled",
            "queue: X last",
        ];
        assert_eq!(outline(&timeline), expected);
        let events = events(&timeline);
        assert_eq!(events[0].1["args"], json!({"bytes": 12}));
        assert_eq!(events[3].1["args"], json!({"kernel": "vector_add", "grid": [3, 1, 1], "workgroup": [1, 1, 1]}));
        assert!(events[1..].is_sorted_by(|(_, one), (_, next)| end(one) <= next["ts"].as_f64().unwrap()));
        assert_eq!(read_floats(&device), [32.0; 3]);
        assert!(done.dispatch_time().is_ok());

        drop((stream, queue));
        assert_eq!(outline(&timeline).len(), expected.len());
        timeline.clear();
        assert!(outline(&timeline).is_empty());
    }

    fn it_shows_what_ran_before_a_hang(open) {
        let (agent, timeline) = (open(), Timeline::new());
        let (adder, buffer) = (Adder::new(&agent), floats(&agent, Device, &[0.0]));
        let mut stream = agent.queue().timeline(&timeline, "stream").build_stream().unwrap();
        adder.launch(stream.label("ran"), [&buffer; 3]);
        stream.wait_for(&agent.signal(1).unwrap(), LONG).unwrap();
        adder.launch(stream.label("never ran"), [&buffer; 3]);
        eventually(|| !outline(&timeline).is_empty());
        drop(stream.inactivate());
        drop(stream);
        assert_eq!(outline(&timeline), ["stream: X ran"]);
    }
}

#[test]
fn launches_that_share_a_signal_are_marks_with_no_false_times() {
    let (agent, timeline) = (mock(), Timeline::new());
    let (adder, buffer) = (Adder::new(&agent), floats(&agent, Device, &[0.0]));
    let (mut batch, left) = (agent.batch(), agent.signal(2).unwrap());
    for label in ["one", "two"] {
        adder.record(&mut batch, [&buffer; 3]).label(label).signal(&left);
    }
    let queue = agent.queue().timeline(&timeline, "queue").build().unwrap();
    queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
    assert_eq!(outline(&timeline), ["queue: i one", "queue: i two"]);
}

#[test]
fn launches_that_overlap_are_on_different_threads() {
    let mock = build(Mock::builder().stepped().quirks(Quirks::OUT_OF_ORDER));
    let (agent, timeline) = (mock.agent(), Timeline::new());
    let (adder, buffer, mut batch) =
        (Adder::new(&agent), floats(&agent, Device, &[0.0]), agent.batch());
    for _ in 0..20 {
        adder.record(&mut batch, [&buffer; 3]).concurrent();
    }
    let queue = agent.queue().timeline(&timeline, "queue").build().unwrap();
    queue.submit(&batch, NOW).unwrap();
    settle(&mock);

    let mut busy_until = HashMap::new();
    let events = events(&timeline);
    for (_, event) in &events {
        let earlier = busy_until.insert(&event["tid"], end(event)).unwrap_or(0.0);
        // The sum of two decimals may be off by far less than a nanosecond.
        assert!(earlier <= event["ts"].as_f64().unwrap() + 1e-6);
    }
    assert!(events.len() == 20 && busy_until.len() > 1);
}
