//! Vector comparisons.

use std::cmp::Ordering;

use half::f16;

use super::Form::{SetsExec, Unflushed};
use super::Format::Vopc;
use super::Table;
use crate::float::is_in_class;
use crate::signature::Input;

/// A predicate's position is a set of outcomes: 1 less, 2 equal, 4 greater, 8 unordered.
const INTEGER: &[&str] = &["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
const FLOAT: &[&str] = &[
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "tru",
];

pub(super) fn rows(t: &mut Table) {
    t.vector(Vopc, 16, "v_cmp_class_f32", is_in_class::<f32>).form(Unflushed);
    t.vector(Vopc, 18, "v_cmp_class_f64", is_in_class::<f64>).form(Unflushed);
    t.vector(Vopc, 20, "v_cmp_class_f16", is_in_class::<f16>).form(Unflushed);
    predicates::<f16>(t, 32, "f16", FLOAT);
    predicates::<f32>(t, 64, "f32", FLOAT);
    predicates::<f64>(t, 96, "f64", FLOAT);
    predicates::<i16>(t, 160, "i16", INTEGER);
    predicates::<u16>(t, 168, "u16", INTEGER);
    predicates::<i32>(t, 192, "i32", INTEGER);
    predicates::<u32>(t, 200, "u32", INTEGER);
    predicates::<i64>(t, 224, "i64", INTEGER);
    predicates::<u64>(t, 232, "u64", INTEGER);
}

fn predicates<T: Input + PartialOrd>(t: &mut Table, first: u32, suffix: &str, names: &[&str]) {
    for (outcomes, name) in (0..).zip(names) {
        let holds = move |a: T, b: T| {
            let outcome = match a.partial_cmp(&b) {
                Some(Ordering::Less) => 1,
                Some(Ordering::Equal) => 2,
                Some(Ordering::Greater) => 4,
                None => 8,
            };
            outcomes & outcome != 0
        };
        let number = first + outcomes;
        t.vector(Vopc, number, &format!("v_cmp_{name}_{suffix}"), holds);
        t.vector(Vopc, number + 16, &format!("v_cmpx_{name}_{suffix}"), holds).form(SetsExec);
    }
}
