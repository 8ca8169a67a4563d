//! The code object reader, on any bytes, and a launch's use of whatever it accepts.
#![no_main]

use aql_core::Geometry;
use aql_core::kernarg::{Arg, LaunchArgs, Layout};
use hsa_backend::code_object::CodeObject;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let objects = match CodeObject::parse(file) {
        Ok(objects) => objects,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    assert!(!objects.is_empty());
    assert!(objects.iter().map(|code| code.bytes().len()).sum::<usize>() <= file.len());

    for code in &objects {
        let alone = CodeObject::select(code.bytes(), code.target().processor());
        // Only a name that is no target id can fail to run on its own processor.
        if let Ok(alone) = alone {
            assert_eq!((alone.target(), alone.kernels()), (code.target(), code.kernels()));
        }
        for kernel in code.kernels() {
            assert!(kernel.kernarg_align.is_power_of_two());
            if let Ok(layout) = Layout::new(&kernel.args, kernel.kernarg_size, kernel.group_size) {
                let _ =
                    layout.write(&mut [0; 512], [] as [Arg; 0], &LaunchArgs::new(Geometry::SINGLE));
            }
        }
    }
    if let Ok(chosen) = CodeObject::select(file, "gfx906:sramecc+:xnack-") {
        assert!(matches!(chosen.target().processor(), "gfx906" | "gfx9-generic"));
    }
});
