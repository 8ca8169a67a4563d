//! Finding the runtime and its GPUs, and saying why there are none.

use std::fs::{self, File};
use std::iter;
use std::path::Path;
use std::process::Command;

use hsa_backend::rocm::{Runtime, Unavailable};
use hsa_backend::{Capabilities, DeviceKind, MemoryKind, Rounding};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::process::{Process, is_child, variable};
use crate::{gpu, runtime, try_runtime};

/// Checks why there is no GPU, and that the message has `advice`.
#[track_caller]
fn unavailable(advice: &str) -> Unavailable {
    let error = try_runtime().and_then(|runtime| runtime.gpu(0)).unwrap_err();
    assert!(error.to_string().contains(advice), "{error}");
    error
}

/// Gives `test` a root folder, and a copy of the runtime in its `folder`.
fn with_a_copy_at(folder: &str, test: impl FnOnce(&str, &Path)) {
    // A case's process must compute the same path, and must not rewrite the file.
    let root = format!("{}/rocr-{}", env!("CARGO_TARGET_TMPDIR"), variable("ROCR"));
    let copy = Path::new(&root).join(folder).join("libhsa-runtime64.so.1");
    if !is_child() {
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(variable("ROCR_LIBRARY"), &copy).unwrap();
    }
    test(&root, &fs::canonicalize(copy).unwrap());
}

#[test]
fn a_missing_library_is_named() {
    // SAFETY: there is no such file.
    let error = unsafe { Runtime::open_at("/nowhere/libhsa-runtime64.so.1") }.unwrap_err();
    let message = error.to_string();
    assert!(message.starts_with("ROCm is not installed"), "{message}");
    assert!(message.contains("\n  /nowhere/libhsa-runtime64.so.1: "), "{message}");
}

emulated! {
    fn another_library_is_not_taken_for_the_runtime() {
        // SAFETY: it is already loaded.
        let error = unsafe { Runtime::open_at("libc.so.6") }.unwrap_err();
        assert!(matches!(error, Unavailable::NotARuntime { symbol: "hsa_init", .. }), "{error}");
    }

    fn the_search_finds_the_runtime_and_names_its_file() {
        let library = fs::canonicalize(variable("ROCR_LIBRARY")).unwrap();
        Process::new().env("LD_LIBRARY_PATH", library.parent().unwrap().to_str().unwrap()).run(|| {
            assert_eq!(hsa_backend::rocm::open(0).unwrap().info().library.as_ref(), Some(&library));
            assert!(std::ptr::eq(runtime(), Runtime::open().unwrap()));
        });
    }

    fn rocm_path_wins_over_the_loader_and_a_loaded_copy_over_both() {
        with_a_copy_at("lib", |root, copy| {
            Process::new().env("ROCM_PATH", root).run(|| assert_eq!(Runtime::open().unwrap().library(), copy));
            Process::new().env("ROCM_PATH", root).run(|| {
                // SAFETY: the variable names ROCr.
                let _loaded = unsafe { libloading::Library::new(variable("ROCR_LIBRARY")) }.unwrap();
                assert_eq!(Runtime::open().unwrap().library(), fs::canonicalize(variable("ROCR_LIBRARY")).unwrap());
            });
        });
    }

    fn a_missing_driver_is_told_from_a_forbidden_one() {
        Process::new().set("KFD_ERROR", "ENOENT").run(|| {
            assert_eq!(unavailable("modprobe amdgpu"), Unavailable::NoDriver);
        });
        Process::new().set("KFD_ERROR", "EACCES").run(|| {
            assert!(matches!(unavailable("no permission to open /dev/kfd"), Unavailable::PermissionDenied { .. }));
        });
        Process::new().set("KFD_ERROR", "EPERM").run(|| {
            assert!(matches!(unavailable("--device /dev/kfd"), Unavailable::DeviceHidden { .. }));
        });
    }

    fn a_render_node_that_cannot_be_opened_is_named() {
        for error in ["ENOENT", "EPERM"] {
            Process::new().set("RENDER_ERROR", error).run(|| {
                assert!(matches!(unavailable("/dev/dri/renderD128"), Unavailable::DeviceHidden { .. }));
            });
        }
        for gpus in ["gfx906", "gfx906,gfx90a"] {
            Process::new().set("RENDER_ERROR", "EACCES").set("GFX", gpus).run(|| {
                assert!(matches!(unavailable("/dev/dri/renderD128"), Unavailable::PermissionDenied { .. }));
            });
        }
    }

    fn the_command_exits_3_and_never_falls_back_to_the_mock() {
        let rocr = variable("ROCR_LIBRARY");
        for (library, error, message) in [
            ("/nowhere/libhsa-runtime64.so.1", "", "ROCm is not installed"),
            (&rocr, "ENOENT", "/dev/kfd does not exist"),
            (&rocr, "EACCES", "no permission to open /dev/kfd"),
        ] {
            let output = Command::new(variable("ROCR_RUNNER"))
                .arg(env!("CARGO_BIN_EXE_aql"))
                .args(["conform", "--agent", "rocm", "--hsa-library", library])
                .env("LD_PRELOAD", variable("EMULATOR"))
                .env("KFD_EMULATOR_KFD_ERROR", error)
                .output()
                .unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert_eq!((output.status.code(), &*output.stdout), (Some(3), &[][..]), "{stderr}");
            assert!(stderr.contains(message), "{stderr}");
        }
    }

    fn running_out_of_descriptors_is_named() {
        for spare in 0..6 {
            Process::new().env("SPARE_DESCRIPTORS", &spare.to_string()).run(|| {
                let limit = Rlimit { current: Some(64), ..getrlimit(Resource::Nofile) };
                setrlimit(Resource::Nofile, limit).unwrap();
                let mut files: Vec<_> = iter::from_fn(|| File::open("/dev/null").ok()).collect();
                files.truncate(files.len() - spare);
                unavailable("ulimit -n");
            });
        }
    }

    fn hidden_gpus_are_not_counted() {
        for (name, value) in [("KFD_EMULATOR_RENDER_ERROR", "EPERM"), ("ROCR_VISIBLE_DEVICES", "1")] {
            Process::new().set("GFX", "gfx906,gfx90a").env(name, value).run(|| {
                assert_eq!(gpu().info().name, "gfx90a");
                assert_eq!(runtime().gpu(1).unwrap_err(), Unavailable::NoSuchGpu { index: 1, count: 1 });
            });
        }
        Process::new().env("ROCR_VISIBLE_DEVICES", "3").run(|| {
            assert!(matches!(unavailable("ROCR_VISIBLE_DEVICES"), Unavailable::Filtered { .. }));
        });
    }

    fn a_gpu_too_new_for_the_runtime_is_named() {
        Process::new().set("GFX", "gfx1999").run(|| {
            assert!(matches!(unavailable("(gfx1999)"), Unavailable::UnknownGpu { .. }));
        });
    }

    fn the_gpu_describes_itself() {
        Process::new().run(|| {
            let agent = gpu();
            let info = agent.info();
            assert_eq!((&*info.name, &*info.vendor, info.emulated), ("gfx906", "AMD", true));
            match &*variable("ROCR") {
                "5" => assert_eq!(info.runtime, "ROCr 1.5.0"),
                "6" => assert_eq!(info.runtime, "ROCr 1.14.0"),
                _ => {
                    let minor = info.runtime.strip_prefix("ROCr 1.").unwrap().split('.').next().unwrap();
                    assert!(minor.parse::<u32>().unwrap() >= 18, "{}", info.runtime);
                }
            }
            assert_eq!(info.pci_address.as_deref(), Some("0000:03:00.0"));
            assert_eq!((info.wavefront_size, info.compute_units, info.waves_per_unit), (64, 4, 40));
            assert_eq!((info.min_queue_size, info.max_queue_size), (64, 131_072));
            assert_eq!(info.max_queues, if variable("ROCR") == "newest" { 96 } else { 128 });
            assert_eq!((info.limits.workgroup_max_dim, info.limits.group_segment_max_size), ([1024; 3], 65_536));
            assert_eq!((info.hsa_version, info.default_rounding), ((1, 1), Rounding::Near));
            assert_eq!(info.cache_sizes, [16 << 10, 4 << 20, 0, 0]);
            assert!(info.capabilities.contains(Capabilities::HOST_ATOMICS | Capabilities::SOFT_QUEUES));
            assert_eq!(info.memory_kinds.len(), 5);
        });
    }

    fn target_features_appear_in_the_isa() {
        for target in ["gfx90a:sramecc+:xnack-", "gfx90a:sramecc-:xnack+"] {
            Process::new().set("GFX", target).run(|| {
                assert_eq!(gpu().info().isa, format!("amdgcn-amd-amdhsa--{target}"));
                crate::kernel(&gpu(), "nop");
            });
        }
    }

    fn every_agent_is_listed_and_an_empty_node_lends_no_memory() {
        Process::new().set("GFX", "gfx906,gfx1030").run(|| {
            let agents = runtime().agents();
            let kinds: Vec<_> = agents.iter().map(|agent| agent.info().device).collect();
            assert_eq!(kinds, [DeviceKind::Cpu, DeviceKind::Cpu, DeviceKind::Gpu, DeviceKind::Gpu]);
            for agent in agents {
                agent.allocate(MemoryKind::Kernarg, 64).unwrap();
                assert_eq!(agent.queue().build().is_ok(), agent.info().device == DeviceKind::Gpu);
            }
        });
    }
}
