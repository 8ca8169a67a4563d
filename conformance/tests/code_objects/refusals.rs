//! Bundles, and the message for each kind of file that cannot be used.

use std::path::Path;

use hsa_backend::code_object::{CodeObject, CodeObjectError};
use serde_json::{Value, json};

use crate::{aql_kernels, prebuilt};

fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let number = |value: usize| (value as u64).to_le_bytes();
    let mut file = [b"__CLANG_OFFLOAD_BUNDLE__".as_slice(), &number(entries.len())].concat();
    let mut offset = file.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, bytes) in entries {
        file.extend([offset, bytes.len(), id.len()].into_iter().flat_map(number).chain(id.bytes()));
        offset += bytes.len();
    }
    file.extend(entries.iter().flat_map(|(_, bytes)| *bytes));
    file
}

fn two_targets() -> Vec<u8> {
    bundle(&[
        ("host-x86_64-unknown-linux-gnu", &[]),
        ("hipv4-amdgcn-amd-amdhsa--gfx906", prebuilt("gfx906")),
        ("hipv4-amdgcn-amd-amdhsa--gfx942", prebuilt("gfx942")),
    ])
}

fn patched(offset: usize, bytes: &[u8]) -> Vec<u8> {
    let mut file = prebuilt("gfx906").to_vec();
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    file
}

#[test]
fn a_bundle_gives_the_entry_that_runs_on_the_agent() {
    let code =
        CodeObject::select(&two_targets(), "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-").unwrap();
    assert_eq!(code.bytes(), prebuilt("gfx942"));
    assert_eq!(
        CodeObject::select(&two_targets(), "gfx1100").unwrap_err().to_string(),
        "the code was built for amdgcn-amd-amdhsa--gfx906 and amdgcn-amd-amdhsa--gfx942, but the agent is gfx1100"
    );
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    for file in [prebuilt("gfx906"), &two_targets()] {
        for length in (0..file.len()).filter(|length| *length < 300 || length % 97 == 0) {
            let error = CodeObject::parse(&file[..length]).unwrap_err();
            assert!(matches!(error, CodeObjectError::Truncated { .. }), "at {length}: {error}");
        }
    }
}

#[test]
fn the_command_names_each_cause() {
    let folder = tempfile::tempdir().unwrap();
    let note = prebuilt("gfx906").windows(8).position(|bytes| bytes == b"AMDGPU\0\0").unwrap();
    for (bytes, message) in [
        (b"kernel void k() {}".to_vec(), "not a code object"),
        (b"HSA BRIG\x01\0\0\0".to_vec(), "a BRIG (HSAIL) module"),
        (patched(18, &[0x5b, 0xaf]), "a BRIG (HSAIL) module"),
        (b"CCOB\x02\0\x01\0".to_vec(), "offload bundle is compressed"),
        (bundle(&[("host-x86_64-unknown-linux-gnu", &[])]), "no entry for amdgcn-amd-amdhsa"),
        (bundle(&[("hip-amdgcn-amd-amdhsa--gfx906", b"BC\xc0\xde")]), "is not machine code"),
        (patched(18, &[62, 0]), "not for amdgcn-amd-amdhsa (machine 62"),
        (patched(16, &[1, 0]), "not linked yet"),
        (patched(8, &[0]), "version 2 is not supported"),
        (patched(8, &[5]), "version 7 is not supported"),
        (prebuilt("gfx906")[..1000].to_vec(), "truncated: it has 1000 bytes"),
        (patched(note, b"X"), "no AMDGPU metadata note"),
        (patched(note + 8, &[0x91; 64]), "in its metadata"),
        (
            prebuilt("gfx90a").to_vec(),
            "built for amdgcn-amd-amdhsa--gfx90a, but the agent is gfx906",
        ),
    ] {
        let file = folder.path().join("input");
        std::fs::write(&file, bytes).unwrap();
        let output = aql_kernels(&file, &["--gfx", "gfx906"]);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(message), "{stderr:?} lacks {message:?}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    }
    assert_eq!(aql_kernels(Path::new("no-such-file"), &[]).status.code(), Some(2));
}

#[test]
fn the_command_lists_every_entry_of_a_bundle() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, two_targets()).unwrap();

    let kernels: Vec<Value> =
        serde_json::from_slice(&aql_kernels(file.path(), &["--format", "json"]).stdout).unwrap();
    let found: Vec<_> = kernels.iter().filter(|kernel| kernel["name"] == "lds").collect();
    let targets: Vec<_> = found.iter().map(|kernel| &kernel["target"]).collect();
    assert_eq!(targets, ["amdgcn-amd-amdhsa--gfx906", "amdgcn-amd-amdhsa--gfx942"]);
    assert_eq!(found[0]["group_size"], 1024);
    assert_eq!(
        found[0]["args"][1],
        json!({"offset": 8, "size": 4, "kind": "dynamic_shared_pointer", "pointee_align": 4})
    );

    let text = String::from_utf8(aql_kernels(file.path(), &[]).stdout).unwrap();
    assert!(
        text.contains("amdgcn-amd-amdhsa--gfx942: code object version 5, 13 kernels"),
        "{text}"
    );
}

#[test]
fn a_segment_that_the_loader_would_copy_out_of_bounds_is_refused() {
    /// Where the second loadable segment's address is, after the ELF header and two other entries.
    const ADDRESS: usize = 64 + 2 * 56 + 16;
    for address in [0, 1 << 32, u64::MAX] {
        let error = CodeObject::parse(&patched(ADDRESS, &address.to_le_bytes())).unwrap_err();
        assert!(error.to_string().contains("segments overlap"), "{error}");
    }
}
