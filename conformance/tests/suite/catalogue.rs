//! The list of rules, and its page in the docs.

use std::collections::BTreeMap;
use std::{env, fs};

use aql_conformance::{Risk, Rule};

#[test]
fn each_topic_is_numbered_from_1() {
    let mut counts = BTreeMap::new();
    for rule in Rule::all() {
        let (topic, _) = rule.id.split_once('-').unwrap();
        let count = counts.entry(topic).or_insert(0);
        *count += 1;
        assert_eq!(rule.id, format!("{topic}-{count:02}"));
    }
    assert_eq!(counts.values().sum::<u32>(), 180);
}

#[test]
fn risky_rules_run_last() {
    let mut phases: Vec<_> = Rule::in_running_order()
        .iter()
        .map(|rule| {
            Some(rule.risk).filter(|risk| matches!(risk, Risk::KillsQueue | Risk::Hazardous))
        })
        .collect();
    phases.dedup();
    assert_eq!(phases, [None, Some(Risk::KillsQueue), Some(Risk::Hazardous)]);
}

#[test]
fn the_docs_list_every_rule() {
    const HEAD: &str = "| Id | Rule | Class | Risk | Source |\n|---|---|---|---|---|\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/rules.md");
    let page = fs::read_to_string(path).unwrap();
    let (introduction, _) = page.split_once(HEAD).unwrap();
    let row = |Rule { id, statement, class, risk, source, .. }: &Rule| {
        format!("| {id} | {statement} | {class} | {risk} | {source} |\n")
    };
    let expected = [introduction, HEAD, &Rule::all().map(row).collect::<String>()].concat();
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/rules.md is out of date; run this test with UPDATE_DOCS=1");
}
