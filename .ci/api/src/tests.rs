//! Each test edits a small released crate, and compares the two.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, process, thread};

const RELEASED: &str = "
    mod private {
        pub struct Queue(u8);
        impl Queue {
            pub fn len(&self, slots: u32) -> usize { 0 }
        }
        pub trait Seal {}
    }
    pub use private::Queue;
    pub fn open() -> Queue { loop {} }
    pub struct Ring<P>(P);
    impl<P: Copy> Ring<P> { pub fn push(&self) {} }
    #[derive(Clone)] pub enum Scope { Agent, Wide { id: u8 } }
    #[non_exhaustive] pub enum Error { Full }
    pub struct Range { pub start: u8 }
    pub trait Driver { fn info(&self); fn stop(&self) {} }
    pub trait Protocol: private::Seal { fn reserve(); }
";

fn document(folder: &Path, source: &str) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("lib.rs"), source).unwrap();
    let mut rustdoc = Command::new("rustdoc");
    rustdoc.current_dir(folder).env("RUSTC_BOOTSTRAP", "1");
    rustdoc.args(["-Zunstable-options", "--output-format=json", "--edition=2024", "lib.rs"]);
    assert!(rustdoc.status().unwrap().success());
    folder.join("doc")
}

fn breaks(edits: &[(&str, &str)]) -> Vec<String> {
    let mut current = RELEASED.to_owned();
    for (from, to) in edits {
        assert!(current.contains(from), "{from}");
        current = current.replace(from, to);
    }
    let name = format!("compare-api-{}-{:?}", process::id(), thread::current().id());
    let folder = env::temp_dir().join(name);
    let released = document(&folder.join("released"), RELEASED);
    let breaks = super::breaks(&released, &document(&folder.join("current"), &current));
    fs::remove_dir_all(folder).unwrap();
    breaks.unwrap()
}

#[track_caller]
fn refuses(from: &str, to: &str, expected: &str) {
    let breaks = breaks(&[(from, to)]);
    assert!(breaks.iter().any(|line| line.contains(expected)), "{breaks:#?}");
}

#[test]
fn a_removal_is_a_break() {
    refuses("pub fn open", "fn open", "lib::open");
    refuses("pub fn len", "fn len", "lib::Queue::len");
    refuses("pub use private", "use private", "lib::Queue names");
    refuses("#[derive(Clone)]", "", "Clone for lib::Scope");
    refuses("Queue(u8)", "Queue(*mut u8)", "Send for lib::Queue");
}

#[test]
fn a_changed_signature_is_a_break() {
    refuses("slots: u32", "slots: u64", "len(&self, u32)");
    refuses("pub fn open", "pub unsafe fn open", "lib::open()");
    refuses("P: Copy", "P: Copy + Send", "push");
}

#[test]
fn a_new_member_of_an_exhaustive_type_is_a_break() {
    refuses("Agent,", "Agent, System,", "lib::Scope now needs System");
    refuses("id: u8", "id: u8, depth: u8", "lib::Scope::Wide now needs depth");
    refuses("start: u8", "start: u8, pub end: u8", "lib::Range now needs end");
    refuses("start: u8", "start: u8, end: u8", "lib::Range can no longer");
    refuses("pub enum Scope", "#[non_exhaustive] pub enum Scope", "lib::Scope can no longer");
}

#[test]
fn a_new_demand_of_a_trait_is_a_break() {
    refuses("fn info", "fn name(&self); fn info", "lib::Driver now needs name");
    refuses("fn stop(&self) {}", "fn stop(&self);", "lib::Driver now needs stop");
    refuses("fn info", "fn each<T>(&self) {} fn info", "as dyn");
    refuses("trait Driver", "trait Driver: Send", "pub trait lib::Driver");
}

#[test]
fn additions_are_no_break() {
    let edits = [
        ("Full", "Full, Empty"),
        ("fn info(&self);", "fn name(&self) {} fn info(&self) {}"),
        ("fn reserve();", "fn reserve(); fn commit();"),
        ("pub fn len", "pub fn new() {} pub const fn len"),
        ("Queue(u8);", "Queue { len: u16 }"),
        ("pub fn open", "pub mod a { pub use crate::Queue; } pub fn open"),
    ];
    assert_eq!(breaks(&edits), [""; 0]);
}

#[test]
fn moving_or_renaming_behind_the_old_path_is_no_break() {
    let edits = [
        ("private", "elsewhere"),
        ("Range", "Span"),
        ("pub fn open", "#[deprecated] pub type Range = Span; pub fn open"),
    ];
    assert_eq!(breaks(&edits), [""; 0]);
}
