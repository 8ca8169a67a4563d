cargo test --locked --workspace --test faulty -- --ignored
