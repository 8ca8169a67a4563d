//! Compares this crate with ROCr's C headers, whose include folder `ROCR_INCLUDE` names.
//!
//! The names of members and statuses are taken from the headers, so one that is missing here fails.

extern crate std;

mod ours;

use std::io::Write;

use std::process::{Command, Stdio};
use std::{env, format, fs, println, process, string::String, vec::Vec};

use crate::Status;

const INCLUDES: &str = "#include <stddef.h>
#include <stdio.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>
";

fn compile(source: &str, args: &[&str]) -> String {
    let include =
        env::var("ROCR_INCLUDE").expect("ROCR_INCLUDE must name the folder that holds hsa/hsa.h");
    assert!(fs::exists(format!("{include}/hsa/hsa.h")).unwrap(), "{include} has no hsa/hsa.h");
    let mut cc = Command::new("cc");
    cc.args(["-I", &include, "-x", "c", "-"])
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut cc = cc.spawn().expect("this test needs a C compiler");
    write!(cc.stdin.take().unwrap(), "{INCLUDES}{source}").unwrap();
    let output = cc.wait_with_output().unwrap();
    assert!(output.status.success(), "the C compiler failed");
    String::from_utf8(output.stdout).unwrap()
}

fn preprocessed() -> String {
    compile("", &["-E", "-P"])
}

/// The values of C expressions.
fn evaluate(test: &str, expressions: &[String]) -> Vec<i64> {
    let program = env::temp_dir().join(format!("aql-core-{test}-{}", process::id()));
    let prints: String =
        expressions.iter().map(|e| format!("printf(\"%lld\\n\", (long long)({e}));\n")).collect();
    compile(&format!("int main(void) {{\n{prints}}}"), &["-o", program.to_str().unwrap()]);
    let output = Command::new(&program).output().unwrap();
    fs::remove_file(program).unwrap();
    let values: Vec<_> =
        str::from_utf8(&output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(values.len(), expressions.len());
    values
}

fn identifiers(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The members of a typedef of a struct, those of its anonymous unions included.
fn members<'a>(headers: &'a str, name: &str) -> Vec<&'a str> {
    let (before, _) =
        headers.split_once(&format!("}} {name};")).unwrap_or_else(|| panic!("no {name}"));
    let (_, body) = before.rsplit_once("typedef").unwrap();
    let declarators = body.split(';').map(|declaration| declaration.split('[').next().unwrap());
    declarators.filter_map(|declarator| identifiers(declarator).next_back()).collect()
}

#[test]
#[ignore = "needs ROCr's headers and a C compiler"]
fn every_member_is_where_the_headers_put_it() {
    let headers = preprocessed();
    let mut compared = 0;
    for ours in ours::structs() {
        let (name, members) = (ours.name, members(&headers, ours.name));
        let places = members.iter().flat_map(|m| {
            [format!("offsetof({name}, {m})"), format!("sizeof((({name} *)0)->{m})")]
        });
        let expressions: Vec<_> = [format!("sizeof({name})")].into_iter().chain(places).collect();
        let values: Vec<_> =
            evaluate(name, &expressions).into_iter().map(|value| value as usize).collect();

        assert_eq!(values[0], ours.size, "the size of {name}");
        for (member, &[offset, size]) in members.iter().zip(values[1..].as_chunks().0) {
            let theirs = (*member, offset..offset + size);
            assert!(
                ours.members.contains(&theirs),
                "{name} has {theirs:?}, but we have {:#?}",
                ours.members
            );
        }
        compared += members.len();
    }
    println!("compared {compared} members");
}

#[test]
#[ignore = "needs ROCr's headers and a C compiler"]
fn every_status_has_its_name_and_value() {
    let headers = preprocessed();
    let mut names: Vec<_> = identifiers(&headers)
        .filter(|word| word.starts_with("HSA_STATUS_"))
        .map(String::from)
        .collect();
    names.sort();
    names.dedup();
    assert!(names.len() > 30);
    for (name, value) in names.iter().zip(evaluate("statuses", &names)) {
        let short = name.trim_start_matches("HSA_STATUS_").trim_start_matches("ERROR_");
        assert_eq!(Status::new(value as u32).name(), Some(short));
    }
    println!("compared {} statuses", names.len());
}

#[test]
#[ignore = "needs ROCr's headers and a C compiler"]
fn constants_agree() {
    let (expressions, ours): (Vec<_>, Vec<_>) =
        ours::constants().into_iter().map(|(c, ours)| (String::from(c), ours)).unzip();
    for ((expression, theirs), ours) in
        expressions.iter().zip(evaluate("constants", &expressions)).zip(ours)
    {
        assert_eq!(theirs, ours, "{expression}");
    }
    println!("compared {} constants", expressions.len());
}
