# Every case of the comparison runs and loses no packet. Its times are not judged.
need_newest_hip
need_emulator
need_debs jq
build_workspace

# The system's ROCr knows no gfx942, so `compare` must choose another GPU.
AQL_EMULATOR=$EMULATOR cargo test --locked -q --workspace --test compare -- --ignored

use_rocr newest
rows=$(on_rocr target/debug/compare --quick --format json)
jq -e 'any(.case == "launch") and all(.ratio > 0)' <<<"$rows" >/dev/null || fail "a case was skipped: $rows"
jq -r '"measured: \(map(.case) | join(" "))"' <<<"$rows"
