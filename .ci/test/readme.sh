# The README's two commands.
cargo run --release -p aql-conformance -- conform
cargo test --workspace
