# Weakens each ordering in aql-queue to Relaxed, one at a time, and expects a model to fail.
#
# In a copy of the source every ordering becomes a call that compares its own position with
# $WEAKEN, so one build serves for all of them.
source .ci/loom/common
copy=$CARGO_TARGET_DIR/weakened
rm -rf "$copy"
mkdir -p "$copy"
cp -rp aql-core Cargo.lock "$copy"
# Under its own folder name cargo would take the copy for the original.
cp -r aql-queue "$copy/rewritten"
perl -0pe 's/^members = \[.*?\]/members = ["rewritten"]/ms' Cargo.toml >"$copy/Cargo.toml"

sites=$(cd "$copy/rewritten/src" && find . -name '*.rs' -printf '%P\n' | sort | xargs perl -i -pe '
    my $nth = 0;
    s{(?:\w+::)*\b(Acquire|Release|AcqRel|SeqCst)\b}{
        my $site = "$ARGV:$.:" . ++$nth . ":$1";
        print STDOUT "$site\n";
        "::aql_queue::weakened(\"$site\", $&)"
    }ge unless m{^\s*(//|use )};
    s{([\w:]*fence)\((::aql_queue::weakened\(.*?\))\)}{
        match $2 { core::sync::atomic::Ordering::Relaxed => (), kept => $1(kept) }}g;
    close ARGV if eof;')
cat >>"$copy/rewritten/src/lib.rs" <<'RUST'
extern crate self as aql_queue;
extern crate std;
use std::{string::String, sync::LazyLock, sync::atomic::Ordering};
#[doc(hidden)]
pub fn weakened(site: &str, ordering: Ordering) -> Ordering {
    static CHOSEN: LazyLock<String> = LazyLock::new(|| std::env::var("WEAKEN").unwrap());
    if site == *CHOSEN { Ordering::Relaxed } else { ordering }
}
RUST
models=$(build_models "$copy")
all=$("$models" --list | sed -n 's/: test$//p' | grep -v split_fetch_tears)
# What fails within two preemptions also fails within each model's own bound, and this is quicker.
export LOOM_MAX_PREEMPTIONS=2
WEAKEN=nothing "$models" >/dev/null || fail "the copy fails with nothing weakened"

# Prints the first model that fails without this ordering, trying the likeliest first.
catch() {
    local site=$1 model output module
    module=$(basename "${site%%.rs:*}")
    for model in $(grep "^$module::" <<<"$all") $(grep ^single:: <<<"$all") $all; do
        output=$(WEAKEN=$site timeout 120 "$models" --exact "$model" --nocapture 2>&1) && continue
        [ $? != 124 ] || fail "$model timed out"
        echo "$model: $(grep -m1 -A1 'panicked at' <<<"$output" | tail -1 | cut -c1-60)"
        return
    done
    fail "no model fails when $site is Relaxed"
}

caught=0
for site in $sites; do
    case $site in
    shared/fence.rs:*) verdict="not checked: it orders device and write-combined memory, which loom does not model" ;;
    *) verdict=$(catch "$site" 2>&1) || fail "${verdict##*error: }"; caught=$((caught + 1)) ;;
    esac
    printf '%-36s %s\n' "$site" "$verdict"
done
[ "$caught" -gt 0 ] || fail "found no ordering"
echo "all $caught weakened orderings fail a model"
