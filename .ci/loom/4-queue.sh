# The models of a queue's state machine can fail: each weakening of the source is caught.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{src/queue,src/wait,tests}
cp -r hsa-backend/tests/loom "$work/tests"
cp Cargo.lock "$work"
printf '[package]\nname = "weakened"\nedition = "2024"\n[dependencies]\nloom = "0.7"\n' >"$work/Cargo.toml"

# models [FILE SED_SCRIPT]: runs the models on a copy of the source, changed by the script.
models() {
    cp hsa-backend/src/queue/state.rs "$work/src/queue"
    cp hsa-backend/src/wait/waiters.rs "$work/src/wait"
    if [ $# -gt 0 ]; then
        sed -i "$2" "$work/src/$1"
        ! cmp -s "$work/src/$1" "hsa-backend/src/$1" || fail "'$2' no longer changes $1"
    fi
    local cargo=(cargo test -q --manifest-path "$work/Cargo.toml" --target-dir target/queue-models --test loom)
    RUSTFLAGS=-Awarnings "${cargo[@]}" --no-run || fail "the weakened source does not build"
    RUSTFLAGS=-Awarnings RUST_BACKTRACE=0 timeout 120 "${cargo[@]}" &>/dev/null
}
caught() { if models "${@:2}"; then fail "no model fails if $1"; else echo "caught: $1"; fi; }

models || fail "the models fail on the source as it is"
caught "a stop wakes nobody" queue/state.rs '/self.waiters.wake_all/d'
caught "a stop wakes before it marks" queue/state.rs '/self.waiters.wake_all/d; s/pub(crate) fn stop(.*/& self.waiters.wake_all();/'
caught "a stop passes over the work" queue/state.rs '/work.on_stop/d'
caught "a second stop counts too" queue/state.rs 's/Phase::Stopped { .. } => return false/Phase::Stopped { .. } => false/'
caught "a late producer may ring" queue/state.rs 's/if !was_raw {/if false {/'
caught "a stop forgets that producers were free" queue/state.rs 's/Phase::Raw => true/Phase::Raw => false/'
caught "unfinished work is released" queue/state.rs 's/|work| work.is_finished()/|_| true/'
caught "a subscription is not kept" wait/waiters.rs '/wakers.insert/d'
