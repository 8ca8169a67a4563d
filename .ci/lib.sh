# Installers shared by the stages. Each does nothing if its tool is already there.

CACHE=${AQL_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/aql-ci}
RUST_VERSION=$(rustc -V | cut -d' ' -f2)
HOST=$(rustc -vV | sed -n 's/^host: //p')
LLVM=22
# The release that programs may have been written against.
RELEASE=4fd99c5a3b448647021e133e4e48059b549cf939
mkdir -p "$CACHE"

# Compiling is most of CI's time. So nothing is kept for a rebuild or a debugger, and host builds
# name the whole workspace: with -p, features would differ and the dependencies would be built again.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
ROOT=$PWD
# Changing RUSTC_BOOTSTRAP rebuilds every procedural macro, so builds that set it keep apart.
UNSTABLE=$ROOT/target/unstable

fail() { echo "error: $*" >&2; exit 1; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# Holds a lock until the calling subshell ends, since stages can run side by side.
one_at_a_time() { exec 9>"$CACHE/$1.lock" && flock 9; }

need_debs() (
    local package missing=()
    for package; do
        [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    local apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    one_at_a_time apt
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
)

# need_conda FOLDER SPEC...: installs conda-forge packages under $CACHE/FOLDER.
need_conda() (
    one_at_a_time conda
    local prefix=$CACHE/$1
    shift
    [ ! -e "$prefix/.complete" ] || return 0
    command -v micromamba >/dev/null || fail "micromamba is needed to install $*"
    rm -rf "$prefix"
    micromamba create -qy -p "$prefix" -c conda-forge "$@"
    touch "$prefix/.complete"
)

need_clang() { need_debs "clang-$LLVM" "lld-$LLVM" "llvm-$LLVM"; }

# Sets the library and the include folder of both ROCr builds.
need_rocr() {
    need_debs libhsa-runtime64-1 libhsa-runtime-dev
    need_conda rocr-6.3.3 rocr-runtime=6.3.3
    ROCR_5=$(dpkg -L libhsa-runtime64-1 | grep '/libhsa-runtime64.so.1$')
    ROCR_5_INCLUDE=/usr/include
    ROCR_6=$CACHE/rocr-6.3.3/lib/libhsa-runtime64.so.1
    ROCR_6_INCLUDE=$CACHE/rocr-6.3.3/include
}

# unpack_release FOLDER: the release's source, with today's versions of its dependencies.
unpack_release() {
    git cat-file -e "$RELEASE^{commit}" 2>/dev/null ||
        fail "this needs commit $RELEASE: use a git clone with its whole history (git fetch --unshallow)"
    rm -rf "$1"
    mkdir -p "$1"
    git archive "$RELEASE" | tar -xC "$1"
    cp Cargo.lock "$1"
}

# Builds every program, example and test in target/debug.
build_workspace() { cargo build -q --locked --workspace --lib --bins --tests --examples; }

# Builds the driver emulator, and sets the path to preload.
need_emulator() {
    cargo build -q --locked --release -p aql-conformance -p kfd-emulator
    EMULATOR=$ROOT/target/release/libkfd_emulator.so
}

# cargo test under AddressSanitizer.
asan_test() {
    RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address CARGO_TARGET_DIR=$UNSTABLE \
        timeout 900 cargo test -q --locked --target "$HOST" "$@"
}

# cargo with the unstable -Zbuild-std allowed, and the standard library's source at hand.
cargo_build_std() {
    local source
    source=$(rustc --print sysroot)/lib/rustlib/src/rust/library
    if [ ! -d "$source" ]; then
        need_conda "rust-src-$RUST_VERSION" --no-deps "rust-src=$RUST_VERSION"
        source=$CACHE/rust-src-$RUST_VERSION/lib/rustlib/src/rust/library
    fi
    CARGO_TARGET_DIR=$UNSTABLE RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source cargo "$@"
}

# Makes plain `cargo build --target TARGET` work for a bare-metal target. Where rustup has not
# installed it, `core` is built once into a private sysroot. RUSTFLAGS must stay unset.
need_target() {
    local target=$1 sysroot=$CACHE/sysroot-$RUST_VERSION
    [ ! -d "$(rustc --print sysroot)/lib/rustlib/$target" ] || return 0
    local libs=$sysroot/lib/rustlib/$target/lib
    if [ ! -d "$libs" ]; then
        local stub
        stub=$(mktemp -d)
        mkdir "$stub/src"
        echo '#![no_std]' >"$stub/src/lib.rs"
        printf '[package]\nname = "stub"\nedition = "2024"\n' >"$stub/Cargo.toml"
        (cd "$stub" && cargo_build_std build -q --release -Zbuild-std=core --target "$target" --target-dir out)
        mkdir -p "$libs"
        cp "$stub/out/$target"/release/deps/lib{core,compiler_builtins}-* "$libs"
        rm -rf "$stub"
    fi
    export "CARGO_TARGET_$(tr a-z.- A-Z__ <<<"$target")_RUSTFLAGS=--sysroot=$sysroot"
}
