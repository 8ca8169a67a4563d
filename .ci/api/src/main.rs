//! Compares the public API of today's crates with that of a release, and fails on any break.
//!
//! Each side is a folder of rustdoc JSON files. Items are matched by their public paths, so an item
//! may move to another file or crate, or get a new name, as long as its old path still leads to it.

mod api;
mod listing;
#[cfg(test)]
mod tests;

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::api::Api;
use crate::listing::Listing;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<ExitCode> {
    let folders: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [released, current] = folders.as_slice() else {
        return Err("usage: compare-api RELEASED_FOLDER CURRENT_FOLDER".into());
    };
    let breaks = breaks(released, current)?;
    for line in &breaks {
        println!("{line}");
    }
    Ok(if breaks.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Says, a line for each, what in `current` would break a program written against `released`.
fn breaks(released: &Path, current: &Path) -> Result<Vec<String>> {
    let released = Api::load(released)?;
    let current = Api::load(current)?;
    let old = Listing::new(&released, &released.names(&released));
    let new = Listing::new(&current, &current.names(&released));

    let mut breaks = Vec::new();
    for line in old.offered.difference(&new.offered) {
        breaks.push(format!("removed or changed: {line}"));
    }
    for (item, old_members) in &old.exhaustive {
        match new.exhaustive.get(item) {
            Some(members) => breaks.extend(
                members.difference(old_members).map(|member| format!("{item} now needs {member}")),
            ),
            None => breaks.push(format!("{item} can no longer be matched, built or implemented")),
        }
    }
    Ok(breaks)
}
