# aql-core, aql-queue and aql-capi build with the oldest compiler that their manifests state.
for crate in aql-core aql-queue aql-queue/capi; do
    version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' $crate/Cargo.toml)
    need_conda "rust-$version" "rust=$version"
    bin=$CACHE/rust-$version/bin
    [[ $("$bin/rustc" -V) = "rustc $version."* ]] || fail "$bin/rustc is not Rust $version"
    PATH=$bin:$PATH CARGO_TARGET_DIR=target/rust-$version cargo check -q --locked --manifest-path $crate/Cargo.toml \
        --features "$([ $crate != aql-core ] || echo defmt,serde)"
    echo "$crate builds with $("$bin/rustc" -V)"
done
