//! The code object reader, `aql kernels`, and the suite's prebuilt kernels.

mod against_llvm;
mod command;
mod compiled;
mod containers;
mod files;
mod loading;
mod suite;

use std::path::Path;
use std::process::{Command, Output};

use hsa_backend::code_object::CodeObject;

fn prebuilt(processor: &str) -> &'static [u8] {
    aql_kernels::code_object(processor).unwrap()
}

fn parsed(processor: &str) -> CodeObject {
    CodeObject::select(prebuilt(processor), processor).unwrap()
}

fn aql_kernels(file: &Path, options: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_aql")).arg("kernels").args(options).arg(file).output().unwrap()
}
