//! The C header describes the same bytes as the Rust types.

use std::fmt::Write;
use std::mem::offset_of;
use std::path::Path;
use std::process;

use aql_core::{AmdQueue, AmdSignal, HsaQueue, Packet, PacketId};
use aql_kernels::Kernel;
use aql_window::*;

/// Pairs of a C expression and the value that Rust gives it.
fn facts() -> Vec<(String, u64)> {
    let mut facts = Vec::new();
    let mut fact = |c: &str, rust: usize| facts.push((c.to_owned(), rust as u64));
    macro_rules! fields {
        ($c:literal, $type:ty, $start:expr; $($c_field:ident $(= $field:ident)?),*) => {$(
            fact(
                concat!("offsetof(struct aql_window_", $c, ", ", stringify!($c_field), ")"),
                $start + fields!(@offset $type, $($field)? $c_field),
            );
        )*};
        (@offset $type:ty, $field:ident $($other:ident)?) => { offset_of!($type, $field) };
    }
    fields!("header", Header, 0; magic, version, heartbeat, answered, status, asked);
    fields!("header", Command, offset_of!(Header, command); operation, queue);
    fields!("header", Description, offset_of!(Header, description);
        base, size, capabilities, max_queues, min_queue_size, max_queue_size, max_workgroup_size,
        max_group_size, max_private_size, name);
    fields!("queue", Queue, 0;
        write_index, read_index, read_index_offset, doorbell_signal, doorbell, error);
    fields!("queue", AmdQueue, 0; write_index = write_dispatch_id, read_index = read_dispatch_id,
        read_index_offset = read_dispatch_id_field_base_byte_offset);
    fields!("queue", HsaQueue, offset_of!(Queue, descriptor);
        features, base_address, doorbell_handle = doorbell_signal, size, id);
    fields!("queue", FaultReport, offset_of!(Queue, fault); fault_id = id, fault_packet = packet);
    fields!("signal", AmdSignal, 0; kind, value);
    fields!("signal", Signal, 0; kind, reserved = rest);
    fact("sizeof(struct aql_window_header)", size_of::<Header>());
    fact("sizeof(struct aql_window_queue)", size_of::<Queue>());
    fact("sizeof(struct aql_window_signal)", size_of::<Signal>());
    fact("AQL_WINDOW_ALIGNMENT", Window::ALIGNMENT);

    let mut constant = |name: &str, value: u32| {
        facts.push((format!("AQL_WINDOW_{}", name.to_uppercase()), value.into()));
    };
    constant("magic", MAGIC);
    constant("version", VERSION);
    constant("kernel_stride", KERNEL_STRIDE as u32);
    constant("reset", Operation::RESET.0);
    constant("create_queue", Operation::CREATE_QUEUE.0);
    constant("destroy_queue", Operation::DESTROY_QUEUE.0);
    constant("checksum_function", CHECKSUM_FUNCTION.into());
    for (name, capability) in Capabilities::all().iter_names() {
        constant(name, capability.bits());
    }
    for kernel in Kernel::ALL {
        constant(&format!("kernel_{}", kernel.name()), kernel.number());
    }

    let packet = Packet::from_dwords([1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 8, 0]);
    facts.push(("aql_window_checksum(9, packet)".into(), checksum(PacketId::new(9), &packet)));
    facts
}

#[test]
#[ignore = "needs C and C++ compilers; `.ci/run firmware` runs it"]
fn c_and_cpp_agree_with_rust() {
    let mut source = String::from(
        "#include <aql_window.h>\n#include <stddef.h>\n#include <stdio.h>\n\
         int main(void) {\nconst uint64_t packet[8] = {1, 2, 3, 4, 5, 6, 7, 8};\n",
    );
    let mut expected = String::new();
    for (c, rust) in facts() {
        writeln!(source, r#"printf("{c} = %llu\n", (unsigned long long)({c}));"#).unwrap();
        writeln!(expected, "{c} = {rust}").unwrap();
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let file = folder.join("aql_window.c");
    let program = folder.join("aql_window");
    std::fs::write(&file, source + "}\n").unwrap();

    for (compiler, language) in [("cc", ["-xc", "-std=c11"]), ("c++", ["-xc++", "-std=c++11"])] {
        let mut build = process::Command::new(compiler);
        build.args(language).args(["-Wall", "-Wextra", "-Wpadded", "-pedantic", "-Werror"]);
        build.arg(concat!("-I", env!("CARGO_MANIFEST_DIR"), "/include"));
        assert!(build.arg(&file).arg("-o").arg(&program).status().expect(compiler).success());
        let printed = process::Command::new(&program).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), expected, "{compiler}");
    }
}
