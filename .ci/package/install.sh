# Each published crate packages, and `aql` works when installed either way. It takes what is committed.
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=$root/target/packaging
# Cargo takes a packaged crate for a published one, which never changes, and would not build it again.
rm -rf "$CARGO_TARGET_DIR"/{package,debug/.fingerprint/{aql,hsa,kfd}-*}
install=(cargo install -q --debug)

# The rules that pass must be exactly those that the docs list, but for those of a window.
runs_the_suite() {
    (cd "$(mktemp -d -p "$scratch")" && "$1/bin/aql" conform --iteration-scale 0.1 >report && awk '$2 == "pass" { print $1 }' report | sort |
        diff <(grep -oP '^\| \K(?!WINDOW)[A-Z]+-[0-9]+(?= \|.* \| (spec|amd|optional) \|)' "$root/docs/rules.md" | sort) -) ||
        fail "$1/bin/aql does not pass every rule"
}

cargo package -q --locked --workspace --exclude aql-benches --exclude aql-docs
patches=()
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    folder=$scratch/$(basename "$crate" .crate)
    tar -xzf "$crate" -C "$scratch"
    [ -s "$folder/LICENSE-MIT" ] && [ -s "$folder/LICENSE-APACHE" ] || fail "$crate lacks a licence"
    name=$(basename "${folder%-*}")
    [ "$name" = aql-conformance ] || patches+=(--config "patch.crates-io.$name.path='$folder'")
done
"${install[@]}" "${patches[@]}" --root "$scratch/from-packages" --path "$scratch"/aql-conformance-*
runs_the_suite "$scratch/from-packages"

"${install[@]}" --locked --root "$scratch/from-git" --git "file://$root" --rev "$(git rev-parse HEAD)" aql-conformance
runs_the_suite "$scratch/from-git"
