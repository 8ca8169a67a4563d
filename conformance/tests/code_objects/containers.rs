//! Every container gives all of its kernels, and a damaged or crafted one is refused.

use hsa_backend::code_object::{Bundles, CodeObject, CodeObjectError};
use object::elf;
use serde_json::json;

use crate::files::*;
use crate::prebuilt;

const AMD: &str = "amdgcn-amd-amdhsa";

/// Each kernel as `processor/name`.
fn kernels(file: &[u8]) -> Vec<String> {
    let all = CodeObject::parse(file).unwrap();
    let named = all.iter().flat_map(|code| {
        code.kernels().iter().map(|kernel| format!("{}/{}", code.target().processor(), kernel.name))
    });
    named.collect()
}

#[track_caller]
fn assert_refused(file: &[u8], cause: &str) {
    let error = CodeObject::parse(file).unwrap_err().to_string();
    assert!(error.contains(cause), "{error:?} lacks {cause:?}");
}

fn unit(name: &str) -> Vec<u8> {
    hip_bundle(&["gfx906"], &[name])
}

fn each_compression() -> impl Iterator<Item = (u8, Method)> {
    (1..=3).flat_map(|version| [(version, Method::Zlib), (version, Method::Zstd)])
}

#[test]
fn bundles_of_any_compression_follow_each_other_with_or_without_padding() {
    for (version, method) in each_compression() {
        // The first kernel's name would mislead a reader that searched for the next magic number.
        let [first, last] = ["CCOB", "c"].map(|name| compressed(version, method, &unit(name)));
        for alignment in [1, 4096] {
            let section = joined(&[&first, &unit("b"), &last, b""], alignment);
            assert_eq!(
                kernels(&section),
                ["gfx906/CCOB", "gfx906/b", "gfx906/c"],
                "{version} {method:?}"
            );
        }
    }
}

#[test]
fn host_files_and_static_libraries_give_the_code_of_every_section() {
    let fat_binary = joined(&[&unit("a"), &compressed(3, Method::Zstd, &unit("b"))], 4096);
    let image = |target| code_object(target, &["c"]);
    let binaries = ["gfx90a", "gfx942"].map(|gpu| offload_binary(1, &[(AMD, gpu, &image(gpu))]));
    let offloading = joined(&[&binaries[0], &binaries[1]], 8);
    let host = host_file(&[
        (".hip_fatbin", &fat_binary),
        (".text", b"CCOB"),
        (".llvm.offloading", &offloading),
    ]);
    assert_eq!(kernels(&host), ["gfx906/a", "gfx906/b", "gfx90a/c", "gfx942/c"]);

    let other = host_file(&[(".hip_fatbin", &unit("d"))]);
    let library = static_library(&[&host, &host_file(&[]), b"a text", &other]);
    assert_eq!(kernels(&library), ["gfx906/a", "gfx906/b", "gfx90a/c", "gfx942/c", "gfx906/d"]);
}

#[test]
fn an_offload_binary_of_version_2_has_several_images() {
    let [old, new] = ["gfx906", "gfx1201"].map(|target| code_object(target, &["k"]));
    let images = [
        (AMD, "gfx906", &old[..]),
        ("nvptx64-nvidia-cuda", "sm_90", b"//"),
        (AMD, "gfx1201", &new),
    ];
    let file = offload_binary(2, &images);
    assert_eq!(kernels(&file), ["gfx906/k", "gfx1201/k"]);

    let bundle = Bundles::new(&file).unwrap().next().unwrap().unwrap();
    let foreign = bundle.entries().nth(1).unwrap();
    assert_eq!(foreign.id(), "nvptx64-nvidia-cuda--sm_90");
    assert_eq!(foreign.metadata(), Err(CodeObjectError::OtherDevice));
}

#[test]
fn a_bundle_gives_the_entry_that_runs_on_the_agent() {
    let file = hip_bundle(&["gfx9-4-generic", "gfx942", "gfx942:xnack+"], &["k"]);
    let chosen = |isa| CodeObject::select(&file, isa).unwrap().bytes().to_vec();
    assert_eq!(chosen("amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"), code_object("gfx942", &["k"]));
    assert_eq!(chosen("GFX942:XNACK+"), code_object("gfx942:xnack+", &["k"]));
    assert_eq!(chosen("gfx950"), code_object("gfx9-4-generic", &["k"]));

    let twice = hip_bundle(&["gfx906", "gfx942"], &["k"]).repeat(2);
    assert_eq!(
        CodeObject::select(&twice, "gfx1100").unwrap_err().to_string(),
        "the code was built for amdgcn-amd-amdhsa--gfx906 and amdgcn-amd-amdhsa--gfx942, but the agent is gfx1100"
    );
    assert_eq!(
        CodeObject::select(&twice, "gfx906").unwrap_err(),
        CodeObjectError::SeveralBundles { count: 2 }
    );
}

#[test]
fn an_entry_that_cannot_be_loaded_matters_only_to_the_agents_that_need_it() {
    let mut entries = vec![
        ("hipv4-amdgcn-amd-amdhsa--gfx9-generic", code_object("gfx9-generic", &["k"])),
        ("hipv4-amdgcn-amd-amdhsa--gfx906", patched(prebuilt("gfx906"), 8, &[5])),
        ("hip-amdgcn-amd-amdhsa-gfx942", b"BC\xc0\xde".to_vec()),
    ];
    let select = |entries: &[(&str, Vec<u8>)], isa| {
        let file = bundle(&Vec::from_iter(entries.iter().map(|(id, bytes)| (*id, &bytes[..]))));
        CodeObject::select(&file, isa).map(|code| code.target().processor().to_owned())
    };
    assert_eq!(select(&entries, "gfx906"), Err(CodeObjectError::UnsupportedVersion { version: 7 }));
    assert_eq!(select(&entries, "gfx942"), Err(CodeObjectError::Bitcode));
    assert!(matches!(
        select(&entries, "gfx1100"),
        Err(CodeObjectError::WrongTarget { built_for, .. }) if built_for.len() == 3
    ));
    entries.push(("hip-spirv64-amd-amdhsa--amdgcnspirv", b"\x03\x02\x23\x07".to_vec()));
    assert_eq!(select(&entries, "gfx1100"), Err(CodeObjectError::SpirV));
    assert_eq!(select(&entries, "gfx900").unwrap(), "gfx9-generic");
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    let image = code_object("gfx906", &["k"]);
    for file in [
        prebuilt("gfx906").to_vec(),
        hip_bundle(&["gfx906", "gfx942"], &["k"]),
        compressed(2, Method::Zlib, &unit("k")),
        compressed(3, Method::Zstd, &unit("k")),
        offload_binary(1, &[(AMD, "gfx906", &image)]),
        host_file(&[(".hip_fatbin", &unit("k"))]),
    ] {
        for length in (0..file.len()).filter(|length| *length < 300 || length % 97 == 0) {
            let error = CodeObject::parse(&file[..length]).unwrap_err();
            assert!(matches!(error, CodeObjectError::Truncated { .. }), "at {length}: {error}");
        }
    }
}

#[test]
fn nothing_after_the_first_bundle_is_passed_over() {
    let two = [unit("a"), unit("b")].concat();
    let cut = &two[..two.len() - 1];
    let expected =
        CodeObjectError::Truncated { length: cut.len() as u64, needed: two.len() as u64 };
    assert_eq!(CodeObject::parse(cut).unwrap_err(), expected);
    assert_refused(&host_file(&[(".hip_fatbin", cut)]), "runs past the end of its section");
    assert_refused(&[&two[..], b"\0junk"].concat(), "the last 4 bytes");
    assert_refused(&compressed(3, Method::Zstd, &two), "holds more than one bundle");
}

#[test]
fn a_damaged_compressed_bundle_is_refused() {
    let inner = unit("k");
    for method in [Method::Zlib, Method::Zstd] {
        let file = compressed(3, method, &inner);
        for size in [inner.len() - 1, inner.len() + 1] {
            assert_refused(&patched(&file, 16, &u64_le(size)), "does not expand to the size");
        }
        assert_refused(&patched(&file, 24, b"mismatch"), "does not match its hash");
        assert_refused(&patched(&file, 32, b"????"), "cannot be expanded");
        assert_refused(&patched(&file, 8, &u64_le(0)), "ends within its header");
        assert_refused(&patched(&file, 4, &[4]), "not with zlib or zstd in format 1 to 3");
        assert_refused(&patched(&file, 6, &[2]), "not with zlib or zstd in format 1 to 3");
        assert_refused(&compressed(3, method, &file), "holds no bundle");
    }
}

#[test]
fn the_limit_on_expansion_holds_for_all_bundles_together() {
    let honest = compressed(3, Method::Zstd, &unit("k"));
    let limit = (256 << 20) + 256 * 2 * honest.len();
    let stating = |size| [&honest[..], &patched(&honest, 16, &u64_le(size))].concat();
    let left = limit - unit("k").len();
    assert_refused(&stating(left), "does not expand to the size");
    assert_eq!(
        CodeObject::parse(&stating(left + 1)).unwrap_err(),
        CodeObjectError::TooLarge { size: limit as u64 + 1, limit: limit as u64 }
    );
    assert_refused(&stating(usize::MAX), "above the limit");
    assert_refused(&patched(&unit("k"), 24, &u64_le(65_537)), "65537 entries, above the limit");
}

#[test]
fn parts_that_share_bytes_are_refused() {
    let image = code_object("gfx906", &["k"]);

    let two = bundle(&[("amd", &image), ("amd", &image)]);
    assert_refused(&patched(&two, 32 + 27, &two[32..40]), "the bundle's entries overlap");

    let two = offload_binary(2, &[(AMD, "gfx906", &image), (AMD, "gfx906", &image)]);
    for field in [8, 24] {
        let shared = patched(&two, 32 + 40 + field, &two[32 + field..][..8]);
        assert_refused(&shared, "the offload binary's entries overlap");
    }

    for file in [image, host_file(&[(".hip_fatbin", &unit("k"))])] {
        let offset_of_names = file.len() - SECTION_HEADER_SIZE + 24;
        assert_refused(&patched(&file, offset_of_names, &u64_le(64)), "its sections overlap");
    }

    let names = [&[b'A'; 10_000][..], &[0]].concat();
    let symbols = patched(&[0; 24], 4, &[elf::STT_FUNC]).repeat(100);
    let tables = [(".strtab", elf::SHT_STRTAB, &names[..]), (".symtab", elf::SHT_SYMTAB, &symbols)];
    assert_refused(&code_object_with(&json!({}), &tables), "the names of its symbols overlap");
}

#[test]
fn a_name_that_a_listing_would_repeat_is_short() {
    let long = "x".repeat(300);
    assert_refused(&code_object(&long, &["k"]), "longer than 256 bytes");
    assert_refused(&bundle(&[(&long, b"k")]), "longer than 256 bytes");
    assert_refused(&offload_binary(1, &[(AMD, &long, b"k")]), "longer than 256 bytes");
}

#[test]
fn a_segment_that_the_loader_would_copy_out_of_bounds_is_refused() {
    /// Where the second loadable segment's address is, after the ELF header and two other entries.
    const ADDRESS: usize = 64 + 2 * 56 + 16;
    for address in [0, 1 << 32, u64::MAX] {
        assert_refused(
            &patched(prebuilt("gfx906"), ADDRESS, &address.to_le_bytes()),
            "segments overlap",
        );
    }
}
