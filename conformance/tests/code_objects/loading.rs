//! `Agent::load` finds a kernel in any bundle, by any of its names.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use aql_core::Geometry;
use hsa_backend::code_object::{CodeObjectError, KernelInfo};
use hsa_backend::mock::Mock;
use hsa_backend::{Arg, Error, Launch, Module};
use serde_json::json;

use crate::files::*;

const SCALE_FLOAT: &str = "_ZN2ns5scaleIfEEvPT_i";
const TILE: &str = "_Z4tileILj256ELln3ELs2EEvj";
const FILL_INT: &str = "_Z4fillPi";
const FILL_CHARS: &str = "_Z4fillPKcj";

fn mock() -> Mock {
    Mock::builder().target("gfx906".parse().unwrap()).build().unwrap()
}

fn load(mock: &Mock, file: &[u8]) -> Module {
    // SAFETY: the mock does not look into the code.
    unsafe { mock.agent().load(file) }.unwrap()
}

/// A library whose last source file was built only for another GPU.
fn library() -> Module {
    let mock = mock();
    for name in ["f", TILE, SCALE_FLOAT, FILL_INT, FILL_CHARS] {
        mock.register(name, |_| Ok(()));
    }
    let bundles: [&[u8]; _] = [
        &hip_bundle(&["gfx906", "gfx942"], &["f", TILE, SCALE_FLOAT]),
        &compressed(
            3,
            Method::Zstd,
            &hip_bundle(&["gfx906"], &[SCALE_FLOAT, FILL_INT, FILL_CHARS]),
        ),
        &hip_bundle(&["gfx942"], &["_Z6matrixv"]),
    ];
    load(&mock, &host_file(&[(".hip_fatbin", &joined(&bundles, 4096))]))
}

#[test]
fn a_kernel_is_found_by_its_symbol_or_its_demangled_name() {
    let module = library();
    assert_eq!(module.kernels().len(), 6);
    for (name, found) in [
        ("f", "f"),
        ("f.kd", "f"),
        (FILL_CHARS, FILL_CHARS),
        ("fill(int*)", FILL_INT),
        ("fill(char const *,unsigned int)", FILL_CHARS),
        ("void ns::scale<float>(float*, int)", SCALE_FLOAT),
        ("ns::scale<float>(float*, int)", SCALE_FLOAT),
        ("ns::scale<float>", SCALE_FLOAT),
        ("void tile<256u, -3l, (short)2>(unsigned int)", TILE),
        ("tile<256, -3, 2>", TILE),
    ] {
        assert_eq!(module.kernel(name).unwrap().info().name, found);
    }
}

#[test]
fn a_name_that_finds_no_one_kernel_says_why() {
    let module = library();
    assert_eq!(
        module.kernel("fill").unwrap_err().to_string(),
        "several kernels are named \"fill\"; ask for one of [fill(int*); fill(char const*, unsigned int)]"
    );
    let missing = module.kernel("float").unwrap_err();
    assert!(matches!(missing, Error::NoSuchKernel { .. }));
    assert!(missing.to_string().contains("fill(char const*, unsigned int)"), "{missing}");
    assert!(matches!(
        module.kernel("matrix"),
        Err(Error::CodeObject(CodeObjectError::WrongTarget { built_for, .. }))
            if built_for[0].processor() == "gfx942"
    ));
}

#[test]
fn the_message_for_a_missing_kernel_stays_short() {
    let names: Vec<_> = (0..1000).map(|number| format!("k{number}")).collect();
    let file = code_object("gfx906", &Vec::from_iter(names.iter().map(String::as_str)));
    let message = load(&mock(), &file).kernel("other").unwrap_err().to_string();
    assert!(message.ends_with("k22; k23 and 976 more]"), "{message}");
}

#[test]
fn a_symbol_that_would_demangle_to_gigabytes_is_left_mangled() {
    // Each parameter is a function that takes the one before it twice.
    let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars();
    let doubling: String = digits.map(|digit| format!("FvS{digit}_S{digit}_E")).collect();
    let name = format!("_Z1kPiFvS_S_E{doubling}");
    assert_eq!(KernelInfo::new(&name).demangled_name(), name);
    assert!(
        KernelInfo::new(&name[..22]).demangled_name().starts_with("k(int*, void (int*, int*), ")
    );
}

#[test]
fn a_symbol_that_would_take_years_to_parse_is_left_mangled() {
    for operator in ["nw", "na", "dl", "da"] {
        let name = format!("_Z1kIX{}", operator.repeat(60));
        assert_eq!(KernelInfo::new(&name).demangled_name(), name);
    }
    assert_eq!(KernelInfo::new("_Z10final_datadl").demangled_name(), "final_data(double, long)");
}

#[test]
fn an_argument_that_ends_past_the_declared_segment_reaches_the_kernel() {
    static SEEN: AtomicU32 = AtomicU32::new(0);
    let mut described = kernel("gemm");
    described[".kernarg_segment_size"] = json!(436);
    described[".args"] = json!([{".offset": 444, ".size": 4, ".value_kind": "by_value"}]);
    let mock = mock();
    mock.register("gemm", |group| group.arg(0).map(|value| SEEN.store(value, Ordering::Relaxed)));
    let module = load(&mock, &code_object_with(&json!({"amdhsa.kernels": [described]}), &[]));

    let gemm = module.kernel("gemm").unwrap();
    let mut batch = mock.agent().batch();
    // SAFETY: the kernel only reads its argument.
    unsafe { batch.launch(&Launch::new(&gemm, Geometry::SINGLE, &[Arg::of(&7_u32)])) }.unwrap();
    let queue = mock.agent().queue().build().unwrap();
    let long = Duration::from_secs(60);
    queue.submit(&batch, long).unwrap().wait(long).unwrap();
    assert_eq!(SEEN.load(Ordering::Relaxed), 7);
}
