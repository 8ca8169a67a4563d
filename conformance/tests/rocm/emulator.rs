//! The emulator as a guest in other people's processes.

use std::fs;
use std::process::{Command, Output};

use aql_core::{BarrierAnd, DeviceAddress, KernelObject};
use hsa_backend::MemoryKind;

use crate::process::{Process, variable};
use crate::{dispatch, gpu, kernel, run, run_alone, try_runtime};

#[track_caller]
fn quiet_output(command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    assert!(
        status.success() && stderr.is_empty(),
        "{status}: {}",
        String::from_utf8_lossy(&stderr)
    );
    String::from_utf8(stdout).unwrap()
}

emulated! {
    fn a_process_that_leaves_the_driver_alone_is_left_alone() {
        let threads_and_descriptors = |mut ls: Command| {
            ls.args(["/proc/self/task", "/proc/self/fd"]).env("KFD_EMULATOR_GFX", "nonsense");
            quiet_output(&mut ls).lines().count()
        };
        let mut preloaded = Command::new("ls");
        preloaded.env("LD_PRELOAD", variable("EMULATOR"));
        assert_eq!(threads_and_descriptors(preloaded), threads_and_descriptors(Command::new("ls")));
    }

    fn a_bad_setting_is_named() {
        Process::new().set("GFX", "vega").reporting("KFD_EMULATOR_GFX is \"vega\"; expected").run(|| {
            try_runtime().unwrap_err();
        });
    }

    fn a_child_gets_a_gpu_of_its_own_and_leaves_no_files() {
        Process::new().run(|| {
            let (queue, folder) = (gpu().queue().build().unwrap(), tempfile::tempdir().unwrap());
            let listing = quiet_output(Command::new("rocminfo").env("TMPDIR", folder.path()));
            assert!(listing.contains("Emulated GPU (kfd-emulator)") && listing.contains("*** Done ***"), "{listing}");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
            run(&queue, BarrierAnd::new()).unwrap();
        });
    }

    fn other_kernels_complete_with_one_warning() {
        Process::new().reporting("no shader runs here").run(|| {
            let agent = gpu();
            let code = agent.allocate(MemoryKind::Executable, 1024).unwrap();
            code.write(16, &512_u64).unwrap();
            let packet = dispatch(&kernel(&agent, "nop"), 1, DeviceAddress::NULL).with_kernel_object(KernelObject::new(code.address().get()));
            (0..2).for_each(|_| run_alone(&agent, packet).unwrap());
        });
    }
}
