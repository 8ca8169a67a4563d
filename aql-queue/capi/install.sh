#!/usr/bin/env bash
# Builds the library, and installs it with its header and its pkg-config file:
# install.sh PREFIX [RUST TARGET]
set -euo pipefail
[ $# = 1 ] || [ $# = 2 ] || { echo "usage: $0 PREFIX [RUST TARGET]" >&2; exit 2; }
prefix=$1 here=$(dirname "$0")
manifest=(--locked --manifest-path "$here/Cargo.toml")

# Aborting makes the library no_std, and link-time optimisation drops its panic handler.
export CARGO_PROFILE_RELEASE_PANIC=abort CARGO_PROFILE_RELEASE_LTO=true CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1
export CARGO_PROFILE_RELEASE_OPT_LEVEL=${CARGO_PROFILE_RELEASE_OPT_LEVEL:-s}
library=$(cargo build -q "${manifest[@]}" --release ${2:+--target "$2"} --message-format=json-render-diagnostics |
    sed -n 's/.*"\([^"]*libaql_capi\.a\)".*/\1/p')
package=$(cargo pkgid "${manifest[@]}")

mkdir -p "$prefix"/{include,lib/pkgconfig}
cp "$here/include/aql.h" "$prefix/include"
cp "$library" "$prefix/lib"
sed "s/@VERSION@/${package##*@}/" "$here/aql.pc.in" >"$prefix/lib/pkgconfig/aql.pc"
