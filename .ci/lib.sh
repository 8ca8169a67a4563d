# Installers shared by the stages. Each does nothing if its tool is already there.

CACHE=${AQL_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/aql-ci}
RUST_VERSION=$(rustc -V | cut -d' ' -f2)
HOST=$(rustc -vV | sed -n 's/^host: //p')
LLVM=22
# The release that programs may have been written against.
RELEASE=4fd99c5a3b448647021e133e4e48059b549cf939
NEWEST=$CACHE/debian-newest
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

# Moves in the last run's build folders, and moves them back when this shell ends. Only the dependencies
# in them count: every source file is made newer, so all of this checkout is compiled again.
borrow_dependencies() {
    BUILDS=$CACHE/builds/$({ rustc -V && git ls-files -s '*Cargo.lock'; } | md5sum | cut -c1-16)
    move_builds "$BUILDS" "$ROOT"
    git ls-files -z | xargs -0 touch -c
    trap 'rm -rf "$CACHE/builds" && move_builds "$ROOT" "$BUILDS"' EXIT
}

move_builds() {
    local folder
    for folder in . fuzz conformance/firmware; do
        if [ -d "$1/$folder/target" ] && [ ! -e "$2/$folder/target" ]; then
            mkdir -p "$2/$folder"
            mv "$1/$folder/target" "$2/$folder"
        fi
    done
}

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

# need_newest_debs PACKAGE...: unpacks packages of Debian sid, with all that they depend on, under
# $NEWEST. They need a newer glibc, so apt gets a state of its own and nothing is installed. ROCm's
# packages come from experimental where it has a newer version.
need_newest_debs() (
    one_at_a_time newest
    local state=$NEWEST/apt package missing=()
    for package; do [ -e "$state/have/$package" ] || missing+=("$package"); done
    [ ${#missing[@]} -gt 0 ] || return 0
    local apt=(apt-get -qq -o "Dir::State::lists=$state/lists" -o Dir::State::status=/dev/null
        -o "Dir::State::extended_states=$state/extended_states" -o "Dir::Cache=$state/cache"
        -o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-
        -o "Dir::Etc::preferences=$state/preferences" -o "Dir::Etc::preferencesparts=$state/none"
        -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none)
    if [ ! -e "$state/have" ]; then
        local mirror suite
        mirror=$(debian_mirror)
        mkdir -p "$state"/{lists/partial,cache/archives/partial,none}
        for suite in sid experimental; do
            echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
        done >"$state/sources.list"
        printf 'Package: *hsa* *hip* *rocm* *comgr*\nPin: release a=experimental\nPin-Priority: 500\n' >"$state/preferences"
        "${apt[@]}" update --error-on=any
        mkdir "$state/have"
    fi
    if [ -n "${WITHOUT_DEPENDENCIES-}" ]; then
        (cd "$state/cache/archives" && "${apt[@]}" download "${missing[@]}")
    else
        "${apt[@]}" install -y --download-only --no-install-recommends "${missing[@]}" >/dev/null
    fi
    for package in "$state"/cache/archives/*.deb; do
        [ -e "$state/have/${package##*/}" ] || dpkg -x "$package" "$NEWEST"
        touch "$state/have/${package##*/}"
    done
    (cd "$state/have" && touch "${missing[@]}")
)

# The address of the Debian archive that this machine uses.
debian_mirror() {
    local query=(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)') release
    release=$(. /etc/os-release && echo "$VERSION_CODENAME")
    "${query[@]}" | awk -v release="$release" '$1 == release && !found++ { print $2 }' | grep . ||
        fail "apt has no source for Debian $release"
}

# Debian 12's ROCr 5.2.3, conda-forge's 6.3.3, and the newest that Debian has.
ROCRS=(5 6 newest)

need_rocr() {
    need_debs libhsa-runtime64-1 libhsa-runtime-dev patchelf
    need_conda rocr-6.3.3 rocr-runtime=6.3.3
    need_newest_debs libhsa-runtime64-1 libhsa-runtime-dev
}

# HIP and OpenCL for the newest ROCr.
need_newest_hip() (
    need_rocr
    need_newest_debs libamdhip64-7 rocm-opencl-icd clinfo
    one_at_a_time newest
    # A search path of its own would hide the one that .ci/rocr/runner gives each program.
    for library in "$NEWEST"/usr/lib/x86_64-linux-gnu/libLLVM.so.*; do
        [ -z "$(patchelf --print-rpath "$library")" ] || patchelf --remove-rpath "$library"
    done
)

need_hip_compiler() {
    need_clang
    need_debs g++ "clang-tools-$LLVM"
    need_newest_hip
    need_newest_debs libamdhip64-dev "rocm-device-libs-$LLVM"
}

# compile_hip SOURCE PROGRAM GPU...: builds a program for the newest HIP, after `use_rocr newest`.
compile_hip() (
    local source=$1 program=$2 headers
    shift 2
    headers=$(mktemp -d)
    trap 'rm -rf "$headers"' EXIT
    # The headers beside HIP's belong to a newer glibc.
    ln -s "$NEWEST/usr/include/hip" "$headers"
    "clang-$LLVM" -O2 -I"$headers" "${@/#/--offload-arch=}" --rocm-path="$headers" --hip-version="$ROCR_VERSION" \
        --rocm-device-lib-path="$NEWEST/usr/lib/llvm-$LLVM/lib/clang/$LLVM/amdgcn/bitcode" -no-hip-rt "$source" \
        -o "$program" -Wl,--allow-shlib-undefined,"$(dirname "$ROCR_LIBRARY")/libamdhip64.so.7" -lstdc++ -lm
)

# AMD's tests of the newest ROCr. Their package asks for a version of AMD SMI that Debian no longer has.
need_rocrtst() {
    need_newest_debs libhwloc15 libamd-smi27
    WITHOUT_DEPENDENCIES=1 need_newest_debs libhsa-runtime64-tests
    ln -sf libamd_smi.so.27 "$NEWEST/usr/lib/x86_64-linux-gnu/libamd_smi.so.26"
}

# use_rocr NAME: chooses one of $ROCRS for `on_rocr` and `test_on_rocr`, and exports where it is.
use_rocr() {
    export ROCR=$1 ROCR_RUNNER=$ROOT/.ci/rocr/runner ROCR_LOADER= ROCR_LIBRARY ROCR_INCLUDE ROCR_VERSION EMULATOR
    local prefix=/usr lib=lib/x86_64-linux-gnu
    case $ROCR in
    5) ROCR_VERSION=5.2.3 ;;
    6) ROCR_VERSION=6.3.3 prefix=$CACHE/rocr-6.3.3 lib=lib ;;
    newest)
        prefix=$NEWEST/usr
        ROCR_LOADER=$prefix/$lib/ld-linux-x86-64.so.2
        ROCR_VERSION=$(dpkg-deb -f "$NEWEST"/apt/cache/archives/libhsa-runtime64-1_*.deb Version | grep -o '^[0-9.]*')
        ;;
    *) fail "unknown ROCr '$ROCR'; the builds are: ${ROCRS[*]}" ;;
    esac
    ROCR_LIBRARY=$prefix/$lib/libhsa-runtime64.so.1 ROCR_INCLUDE=$prefix/include
    echo "--- ROCm $ROCR_VERSION"
}

# on_rocr PROGRAM ARGUMENT...: runs a program on the chosen ROCr, over the emulator.
on_rocr() { LD_PRELOAD=$EMULATOR timeout 300 "$ROCR_RUNNER" "$@"; }

# test_on_rocr ARGUMENT...: `cargo test` on the chosen ROCr. The tests preload $EMULATOR themselves.
test_on_rocr() {
    timeout 600 cargo test -q --locked --workspace --config "target.$HOST.runner = ['$ROCR_RUNNER']" "$@"
}

# expect_passes LIST[+LIST...] REPORT: no rule of a JSON report fails, each skip says what the rule
# needs, and the rules that pass are those of these lists in .ci/passes.
expect_passes() {
    need_debs jq
    local unexpected='.status == "fail" or (.status == "skip" and (.detail | startswith("needs ") | not))'
    if jq -e ".results[] | select($unexpected)" "$2"; then fail "those rules did not run to a pass"; fi
    diff --label "expected: $1" --label passed -U0 <(cd "$ROOT/.ci/passes" && grep -hv '^#' ${1//+/ } | xargs -n1 | sort) \
        <(jq -r '.results[] | select(.status == "pass").id' "$2" | sort) || fail "other rules pass than those of $1 in .ci/passes"
    jq -r '"\(.agent.name) on \(.agent.runtime): \(.totals.pass) rules pass"' "$2"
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

# The driver emulator is that of `build_workspace`, until `need_emulator` builds a faster one.
EMULATOR=$ROOT/target/debug/libkfd_emulator.so

need_emulator() {
    cargo build -q --locked --release -p aql-conformance -p kfd-emulator
    EMULATOR=$ROOT/target/release/libkfd_emulator.so
}

# cargo test under AddressSanitizer.
asan_test() {
    RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address CARGO_TARGET_DIR=$UNSTABLE \
        timeout 900 cargo test -q --locked --target "$HOST" "$@"
}

# with_std_source COMMAND...: lets cargo use the unstable -Zbuild-std, with the standard library's source at hand.
with_std_source() {
    local source
    source=$(rustc --print sysroot)/lib/rustlib/src/rust/library
    if [ ! -d "$source" ]; then
        need_conda "rust-src-$RUST_VERSION" --no-deps "rust-src=$RUST_VERSION"
        source=$CACHE/rust-src-$RUST_VERSION/lib/rustlib/src/rust/library
    fi
    CARGO_TARGET_DIR=$UNSTABLE RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source "$@"
}

cargo_build_std() { with_std_source cargo "$@"; }

# Makes plain `cargo build --target TARGET` work for a bare-metal target. Where rustup has not
# installed it, `core` is built once into a private sysroot. RUSTFLAGS must stay unset.
need_target() {
    local target=$1 sysroot=$CACHE/sysroot-lto-$RUST_VERSION
    [ ! -d "$(rustc --print sysroot)/lib/rustlib/$target" ] || return 0
    local libs=$sysroot/lib/rustlib/$target/lib
    if [ ! -d "$libs" ]; then
        local stub
        stub=$(mktemp -d)
        mkdir "$stub/src"
        echo '#![no_std]' >"$stub/src/lib.rs"
        printf '[package]\nname = "stub"\nedition = "2024"\n' >"$stub/Cargo.toml"
        # Link-time optimisation needs bitcode, which rustup's libraries have too.
        (cd "$stub" && RUSTFLAGS=-Cembed-bitcode=yes cargo_build_std build -q --release -Zbuild-std=core --target "$target" --target-dir out)
        mkdir -p "$libs"
        cp "$stub/out/$target"/release/deps/lib{core,compiler_builtins}-* "$libs"
        rm -rf "$stub"
    fi
    export "CARGO_TARGET_$(tr a-z.- A-Z__ <<<"$target")_RUSTFLAGS=--sysroot=$sysroot"
}
