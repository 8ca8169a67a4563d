//! Prints the public API that a rustdoc JSON file describes.

use std::collections::HashSet;

/// Auto traits that say nothing that `Send` and `Sync` do not.
const NOISE: [&str; 3] = ["Freeze for ", "Unpin for ", "UnwindSafe for "];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("usage: list-api FILE.json")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let mut trait_impls = HashSet::new();
    for item in api.items() {
        let line = item.to_string();
        if line.starts_with("impl") && line.contains(" for ") {
            trait_impls.insert(item.id());
        }
        // The trait already settles the signatures of its methods.
        let is_implied = !line.starts_with("impl")
            && item.parent_id().is_some_and(|id| trait_impls.contains(&id));
        if !is_implied && !NOISE.iter().any(|noise| line.contains(noise)) {
            println!("{line}");
        }
    }
    Ok(())
}
