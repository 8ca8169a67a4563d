# Every rule on 50 awkward mocks, and a rule whose process freezes.
timeout 600 cargo test --locked -q --workspace --test suite -- --ignored
