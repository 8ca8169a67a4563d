//! The diagnosis of crash logs.

mod driver;
mod launches;
mod logs;
mod pasted;
mod queues;

use aql_diagnose::crash::{Incident, Log, Options};

fn incidents(log: impl AsRef<[u8]>) -> Vec<Incident> {
    Log::read(log.as_ref(), &Options::default()).unwrap().incidents()
}

#[track_caller]
fn only_incident(log: impl AsRef<[u8]>) -> Incident {
    let [incident] = incidents(log).try_into().unwrap();
    incident
}

#[track_caller]
fn assert_says(incident: &Incident, words: &str) {
    let explanation = incident.explanation.join("\n");
    assert!(explanation.contains(words), "{words:?} is not in:\n{explanation}");
}
