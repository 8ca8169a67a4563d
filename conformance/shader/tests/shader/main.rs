//! The interpreter by itself. `.ci/test/shader.sh` runs the tests that need LLVM.

mod against_host;
mod against_llvm;
mod faults;
mod machine;
mod models;
mod program;
mod tools;
