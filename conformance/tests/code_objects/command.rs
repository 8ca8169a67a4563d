//! `aql kernels`.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::files::*;
use crate::{aql_kernels, prebuilt};

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
    /// One key of each element of the JSON array.
    fn each(&self, key: &str) -> Vec<Value> {
        let elements: Vec<Value> = serde_json::from_str(&self.stdout).unwrap();
        elements.iter().map(|element| element[key].clone()).collect()
    }
}

/// Runs the command on files named 0, 1 and so on.
fn run(options: &[&str], files: &[&[u8]]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_aql"));
    command.current_dir(&folder).arg("kernels").args(options);
    for (index, bytes) in files.iter().enumerate() {
        std::fs::write(folder.path().join(index.to_string()), bytes).unwrap();
        command.arg(index.to_string());
    }
    command.output().unwrap().into()
}

fn library() -> Vec<u8> {
    let bundles = [
        hip_bundle(&["gfx906", "gfx942"], &["plain", "_Z4fillPi"]),
        hip_bundle(&["gfx942"], &["last"]),
    ];
    host_file(&[(".hip_fatbin", &bundles.concat())])
}

#[test]
fn it_lists_every_entry_of_a_bundle() {
    let file = bundle(&[
        (HOST, &[]),
        ("hipv4-amdgcn-amd-amdhsa--gfx906", prebuilt("gfx906")),
        ("hipv4-amdgcn-amd-amdhsa--gfx942", prebuilt("gfx942")),
    ]);
    let lds = run(&["--format", "json", "--name", "lds"], &[&file]);
    assert_eq!(lds.each("target"), ["amdgcn-amd-amdhsa--gfx906", "amdgcn-amd-amdhsa--gfx942"]);
    assert_eq!(lds.each("group_size"), [1024, 1024]);
    assert_eq!(
        lds.each("args")[0][1],
        json!({"offset": 8, "size": 4, "kind": "dynamic_shared_pointer", "pointee_align": 4})
    );
    let text = run(&[], &[&file]).stdout;
    assert!(
        text.contains("amdgcn-amd-amdhsa--gfx942: code object version 5, 13 kernels"),
        "{text}"
    );
}

#[test]
fn several_files_give_one_array_and_a_bad_one_stops_no_other() {
    let listed = run(&["--format", "json"], &[&library(), b"text", &code_object("gfx90a", &["k"])]);
    assert_eq!(listed.each("name"), ["plain", "_Z4fillPi", "plain", "_Z4fillPi", "last", "k"]);
    assert_eq!(listed.each("demangled_name")[..2], ["plain", "fill(int*)"]);
    assert_eq!(listed.each("file"), ["0", "0", "0", "0", "0", "2"]);
    assert_eq!(listed.each("bundle"), [0, 0, 0, 0, 1, 0]);
    assert!(listed.stderr.starts_with("error: 1: not a code object"), "{}", listed.stderr);
    assert_eq!(listed.status, 2);
}

#[test]
fn it_reads_standard_input() {
    for arguments in [&["-"][..], &[]] {
        let mut child = Command::new(env!("CARGO_BIN_EXE_aql"))
            .args(["kernels", "--format", "json", "--gfx", "gfx942"])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(&library()).unwrap();
        assert_eq!(
            Run::from(child.wait_with_output().unwrap()).each("name"),
            ["plain", "_Z4fillPi", "last"]
        );
    }
}

#[test]
fn a_file_that_is_mapped_gives_the_same() {
    let large = joined(&[&library(), b""], 20 << 20);
    assert_eq!(run(&[], &[&large]).stdout, run(&[], &[&library()]).stdout);
}

#[test]
fn it_filters_by_either_name() {
    for text in ["fill(int", "4fillP"] {
        let listed = run(&["--gfx", "GFX942", "--name", text], &[&library()]).stdout;
        let start = "amdgcn-amd-amdhsa--gfx942: code object version 5, 1 of 2 kernels\n\nfill(int*)\n  mangled    _Z4fillPi\n";
        assert!(listed.starts_with(start) && !listed.contains("last"), "{listed}");
    }
    let none = run(&["--format", "json", "--name", "other"], &[&library()]);
    assert_eq!((none.status, &*none.stdout), (0, "[]\n"));
    assert_eq!(none.stderr, "note: 0: no kernel's name contains \"other\"\n");
}

#[test]
fn it_says_whether_a_library_has_code_for_a_gpu() {
    assert_eq!(
        run(&["--targets"], &[&library()]).stdout,
        "amdgcn-amd-amdhsa--gfx906: 2 kernels in 1 code object\n\
         amdgcn-amd-amdhsa--gfx942: 3 kernels in 2 code objects\n"
    );
    let partly = run(&["--targets", "--gfx", "gfx906", "--format", "json"], &[&library()]);
    assert_eq!((partly.status, partly.each("kernels")), (0, vec![json!(2)]));
    assert!(
        partly.stderr.contains("in 1 of 2 bundles, the code was built for"),
        "{}",
        partly.stderr
    );
    assert_eq!(run(&["--targets", "--gfx", "gfx1100"], &[&library()]).status, 2);
}

#[test]
fn an_entry_that_is_not_listed_is_named_once() {
    let code = code_object("gfx906", &["k"]);
    let spirv = "hip-spirv64-amd-amdhsa--amdgcnspirv";
    let file = bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx906", &code), (spirv, b"\x03\x02\x23\x07")]);
    let listed = run(&["--format", "json"], &[&file.repeat(3)]);
    assert_eq!((listed.status, listed.each("name").len()), (0, 3));
    assert!(
        listed.stderr.starts_with(&format!("warning: 0: {spirv}: this is SPIR-V")),
        "{}",
        listed.stderr
    );
    assert!(listed.stderr.ends_with("(3 times)\n"), "{}", listed.stderr);
}

#[test]
fn names_from_a_file_cannot_drive_the_terminal_or_forge_a_line() {
    let evil = "\x1b[2J\u{202e}\nerror: forged";
    let files = [code_object(evil, &[evil]), bundle(&[(evil, b"k")])];
    for options in [&[][..], &["--targets"], &["--gfx", "gfx906"]] {
        let Run { stdout, stderr, .. } = run(options, &[&files[0], &files[1]]);
        let all = stdout + &stderr;
        assert!(all.contains("forged") && !all.contains("\nerror: forged"), "{all}");
        assert!(!all.contains(['\x1b', '\u{202e}']), "{all:?}");
    }
}

#[test]
fn it_names_each_cause() {
    let code = prebuilt("gfx906");
    let note = code.windows(8).position(|bytes| bytes == b"AMDGPU\0\0").unwrap();
    let kpack =
        json!({"kernel_name": "lib", "kpack_search_paths": ["../.kpack/blas_@GFXARCH@.kpack"]});
    let kpack = rmp_serde::to_vec(&kpack).unwrap();
    let unlinked = "__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx906";
    let bitcode = b"BC\xc0\xde";
    for (bytes, message) in [
        (b"kernel void k() {}".to_vec(), "not a code object"),
        (b"HSA BRIG\x01\0\0\0".to_vec(), "a BRIG (HSAIL) module"),
        (patched(code, 18, &[0x5b, 0xaf]), "a BRIG (HSAIL) module"),
        (bitcode.to_vec(), "LLVM bitcode"),
        (bundle(&[("hip-amdgcn-amd-amdhsa--gfx906", bitcode)]), "LLVM bitcode"),
        (offload_binary(1, &[("amdgcn-amd-amdhsa", "gfx906", bitcode)]), "LLVM bitcode"),
        (host_file(&[(unlinked, bitcode)]), "LLVM bitcode"),
        (b"\x03\x02\x23\x07".to_vec(), "SPIR-V"),
        (b"KPAK\x01\0\0\0".to_vec(), "a kpack archive"),
        (
            host_file(&[(".hip_fatbin", &[0; 8]), (".rocm_kpack_ref", &kpack)]),
            "[../.kpack/blas_@GFXARCH@.kpack]",
        ),
        (offload_binary(3, &[]), "offload binary version 3"),
        (bundle(&[(HOST, &[])]), "no entry for amdgcn-amd-amdhsa"),
        (static_library(&[&host_file(&[])]), "no member of this static library"),
        (patched(code, 18, &[62, 0]), "not for amdgcn-amd-amdhsa (machine 62"),
        (patched(code, 16, &[1, 0]), "not linked yet"),
        (patched(code, 8, &[0]), "version 2 is not supported"),
        (patched(code, 8, &[5]), "version 7 is not supported"),
        (code[..1000].to_vec(), "truncated: it has 1000 bytes"),
        (patched(code, note, b"X"), "no AMDGPU metadata note"),
        (patched(code, note + 8, &[0x91; 64]), "in its metadata"),
        (
            prebuilt("gfx90a").to_vec(),
            "built for amdgcn-amd-amdhsa--gfx90a, but the agent is gfx906",
        ),
    ] {
        let Run { status, stdout, stderr } =
            run(&["--gfx", "gfx906", "--format", "json"], &[&bytes]);
        assert!(stderr.contains(message), "{stderr:?} lacks {message:?}");
        assert_eq!((status, &*stdout), (2, ""));
    }
    for path in ["no-such-file", ".", "/dev/zero"] {
        assert_eq!(aql_kernels(Path::new(path), &[]).status.code(), Some(2));
    }
}
