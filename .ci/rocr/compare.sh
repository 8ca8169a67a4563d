# Every case of the comparison runs and loses no packet. Its times are not judged.
need_rocr
need_emulator
AQL_EMULATOR=$EMULATOR cargo test --locked -q --workspace --test compare -- --ignored
