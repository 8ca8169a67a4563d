//! The files that `compile.sh` has made in the folder `COMPILED`, read and loaded on ROCr.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hsa_backend::code_object::{CodeObject, CodeObjectError};

const ONE: &[&str] = &["first(int*)"];
const TWO: &[&str] = &["first(int*)", "void ns::second<float>(float*, int)"];

/// Each file that ROCr can load, with its kernels.
const LOADABLE: &[(&str, &[&str])] = &[
    ("assembly", &["first", "last"]),
    ("bare", ONE),
    ("bundle", ONE),
    ("compressed-2", ONE),
    ("compressed-3", ONE),
    ("object", ONE),
    ("offload-binary", ONE),
    ("offloading-object", ONE),
    ("section", TWO),
    ("library", TWO),
    ("executable", TWO),
    ("static-library", TWO),
];

fn path(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("COMPILED").expect("COMPILED names the folder")).join(name)
}

fn parse(name: &str) -> Result<Vec<CodeObject>, CodeObjectError> {
    CodeObject::parse(&std::fs::read(path(name)).unwrap())
}

#[test]
#[ignore = "needs clang and ROCr; `.ci/run rocr` runs it"]
fn what_only_some_compilers_emit_is_understood() {
    let assembly = &parse("assembly").unwrap()[0];
    assert_eq!(assembly.target(), parse("bare").unwrap()[0].target());
    assert_eq!(Vec::from_iter(assembly.kernels().iter().map(|kernel| kernel.code_size)), [256, 12]);

    assert_eq!(parse("cluster").unwrap()[0].kernels()[0].cluster_dims, Some([2, 4, 1]));
    for name in ["bitcode-in-sections", "bitcode-in-offload-binaries"] {
        assert_eq!(parse(name).unwrap_err(), CodeObjectError::Bitcode);
    }
}

#[test]
#[ignore = "needs clang and ROCr; `.ci/run rocr` runs it"]
fn each_kind_of_file_loads_on_rocr() {
    let agent = hsa_backend::rocm::open(0).unwrap();
    for &(file, names) in LOADABLE {
        // SAFETY: LLVM's tools wrote the file.
        let module = unsafe { agent.load_file(path(file)) }
            .unwrap_or_else(|error| panic!("{file}: {error}"));
        assert_eq!(
            Vec::from_iter(module.kernels().iter().map(|kernel| kernel.demangled_name())),
            names,
            "{file}"
        );
        let objects: HashSet<_> =
            names.iter().map(|name| module.kernel(name).unwrap().object()).collect();
        assert_eq!(objects.len(), names.len(), "{file}");
    }
}

#[test]
#[ignore = "needs clang and ROCr; `.ci/run rocr` runs it"]
fn generic_code_loads_on_the_newest_rocr_and_an_older_one_says_what_it_lacks() {
    let agent = hsa_backend::rocm::open(0).unwrap();
    // SAFETY: LLVM's tools wrote the file.
    let loaded = unsafe { agent.load_file(path("generic")) };
    let generic = parse("generic").unwrap()[0].target().clone();
    if std::env::var("ROCR").unwrap() == "newest" {
        assert!(!loaded.unwrap().kernel("first").unwrap().object().is_null());
        assert!(agent.info().generic_isas.iter().any(|isa| generic.runs_on(isa)));
    } else {
        let message = loaded.unwrap_err().to_string();
        let advice =
            format!("does not offer {}; build for {}", generic.processor(), agent.info().name);
        assert!(message.contains(&advice), "{message}");
    }
}
