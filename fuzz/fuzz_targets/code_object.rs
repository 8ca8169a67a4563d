//! The reader of code objects and their containers, on any bytes, and the uses of what it accepts.
#![no_main]

use aql_core::Geometry;
use aql_core::kernarg::{Arg, LaunchArgs};
use hsa_backend::code_object::{Bundles, CodeObject, Entry};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // This goes on past a damaged bundle or entry, where `parse` stops.
    let mut listed = Vec::new();
    for bundle in Bundles::new(file).into_iter().flatten().flatten() {
        listed.extend(bundle.entries().flat_map(Entry::to_code_object));
        if let Ok(chosen) = bundle.select("gfx906:sramecc+:xnack-") {
            let processor = chosen.metadata().unwrap().target.processor();
            assert!(matches!(processor, "gfx906" | "gfx9-generic"));
        }
    }
    listed.iter().for_each(check);

    // Only compression can make the code larger than its file.
    let size: usize = listed.iter().map(|code| code.bytes().len()).sum();
    assert!(size <= file.len() || file.windows(4).any(|bytes| bytes == b"CCOB"));
    match CodeObject::parse(file) {
        Ok(all) => {
            assert!(all.iter().map(CodeObject::bytes).eq(listed.iter().map(CodeObject::bytes)))
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});

fn check(code: &CodeObject) {
    let alone = CodeObject::parse(code.bytes()).unwrap();
    assert!(
        matches!(&alone[..], [same] if same.target() == code.target() && same.kernels() == code.kernels())
    );
    for kernel in code.kernels() {
        assert!(kernel.kernarg_align.is_power_of_two());
        assert!(kernel.demangled_name().len() <= 64 * kernel.name.len());
        if let Ok(layout) = kernel.layout() {
            let _ = layout.write(&mut [0; 512], [] as [Arg; 0], &LaunchArgs::new(Geometry::SINGLE));
        }
    }
}
