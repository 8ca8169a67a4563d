# `aql` and the libraries compile for Windows. Nothing runs there.
cargo_build_std clippy -q --locked -Zbuild-std=std --target x86_64-pc-windows-msvc -p aql-conformance -- -D warnings
