# Each program that must not compile fails for its stated reason. Only unstable rustdoc checks that.
RUSTC_BOOTSTRAP=aql_queue cargo test -q -p aql-queue --doc misuse
