# The window protocol's C header agrees with the Rust types.
need_debs g++
cargo test -q --locked --workspace --test c_header -- --ignored
