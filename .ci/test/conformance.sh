# Every rule on a mock with each set of quirks, and a rule whose process freezes.
timeout 600 cargo test --locked -q --workspace --test suite -- --ignored
