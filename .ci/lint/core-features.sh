# aql-core's optional features. They are independent, so one build covers both.
cargo clippy --locked -p aql-core --all-features --all-targets -- -D warnings
cargo test --locked -q -p aql-core --features serde --test suite serialization
