//! Why no GPU can be used, and what to do about it.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use aql_core::Status;

use super::kfd::PATH as KFD;

/// What WSL has in place of the kernel driver.
const DXG: &str = "/dev/dxg";
const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";
/// The variable that hides GPUs from the runtime.
const FILTER: &str = "ROCR_VISIBLE_DEVICES";

/// Why ROCm cannot be used. The message says what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unavailable {
    /// No runtime library could be loaded.
    #[error(
        "ROCm is not installed: its runtime, libhsa-runtime64, could not be loaded. Install it \
         (hsa-rocr from AMD, or Debian's libhsa-runtime64-1), set ROCM_PATH to the folder that has \
         it under lib, or give the library's path. Tried:{}",
        Lines(attempts)
    )]
    NoRuntime {
        /// The loader's message for each file that was tried.
        attempts: Vec<String>,
    },
    /// The library lacks a function.
    #[error("{} is not the HSA runtime of ROCm 5.2 or later: it has no {symbol}. Set ROCM_PATH to choose another", library.display())]
    NotARuntime {
        /// The library.
        library: PathBuf,
        /// The first function that is missing.
        symbol: &'static str,
    },
    /// A process can use only one runtime, and this one has started another.
    #[error("this process already uses the HSA runtime {}, and cannot start another", running.display())]
    AnotherRuntime {
        /// The library in use.
        running: PathBuf,
    },
    /// `/dev/kfd` does not exist.
    #[error(
        "{KFD} does not exist: there is no AMD GPU, or its driver is not loaded. Run `modprobe \
         amdgpu`, or start the container with `--device {KFD} --device /dev/dri`. To run without \
         a GPU, preload libkfd_emulator.so"
    )]
    NoDriver,
    /// This user may not open `/dev/kfd` or a GPU's render node.
    #[error(
        "no permission to open {}. Join the group that owns it (`sudo usermod -aG {} $USER`) and \
         log in again", device.display(), group.as_deref().unwrap_or("render")
    )]
    PermissionDenied {
        /// The device node.
        device: PathBuf,
        /// The group that owns it, if that could be found out.
        group: Option<String>,
    },
    /// A device node is missing, or a container's policy blocks it.
    #[error(
        "{} cannot be opened: {reason}. In a container, pass the GPU in with `--device {KFD} \
         --device /dev/dri`; otherwise see what the amdgpu driver says in `dmesg`", device.display()
    )]
    DeviceHidden {
        /// The device node.
        device: PathBuf,
        /// The system's message.
        reason: String,
    },
    /// `ROCR_VISIBLE_DEVICES` leaves no GPU.
    #[error("{FILTER}={value:?} hides every GPU. Unset it, or list a GPU that exists")]
    Filtered {
        /// The variable's value.
        value: String,
    },
    /// The driver has a GPU that the runtime does not know.
    #[error("the runtime {} does not support this GPU ({processor}). Install a ROCm release that does, and set ROCM_PATH to it", library.display())]
    UnknownGpu {
        /// The GPU's processor, such as `gfx1201`.
        processor: String,
        /// The runtime.
        library: PathBuf,
    },
    /// The driver lists no GPU.
    #[error("the amdgpu driver lists no GPU for compute. See what it says in `dmesg`")]
    NoGpu,
    /// There are GPUs, but not that many.
    #[error("there is no GPU {index}: ROCm has {count}, numbered from 0")]
    NoSuchGpu {
        /// The GPU that was asked for.
        index: usize,
        /// The number of GPUs.
        count: usize,
    },
    /// The runtime failed to start for a reason that could not be found.
    #[error("the runtime {} failed to start: {status}. Set HSAKMT_DEBUG_LEVEL=7 to see where, or ROCM_PATH to choose another", library.display())]
    Start {
        /// The runtime.
        library: PathBuf,
        /// What it returned.
        status: Status,
    },
    /// This is WSL, which has no amdgpu driver, and the runtime did not find the GPU through Windows.
    #[error(
        "this is WSL, and the runtime {} finds no GPU through {DXG}. Install AMD's Windows driver, \
         ROCm and librocdxg as AMD's guide for WSL says, set HSA_ENABLE_DXG_DETECTION=1, and set \
         ROCM_PATH to that ROCm", library.display()
    )]
    Wsl {
        /// The runtime.
        library: PathBuf,
    },
    /// The process or the system has too few file descriptors left for the runtime to start.
    #[error(
        "too few file descriptors are left to start the runtime: {reason}. Close some files, or \
         raise the limit with `ulimit -n`"
    )]
    OutOfDescriptors {
        /// The system's message.
        reason: String,
    },
}

struct Lines<'a>(&'a [String]);

impl fmt::Display for Lines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl Unavailable {
    /// Finds out why `hsa_init` failed, which it does not say.
    pub(super) fn after_failed_start(library: &Path, status: Status) -> Self {
        let devices = check_descriptors()
            .and_then(|()| open_device(KFD.into()))
            .and_then(|()| driver_gpus().iter().try_for_each(DriverGpu::open_render_node));
        let cause =
            devices.err().unwrap_or_else(|| Self::Start { library: library.into(), status });
        cause.unless_wsl(DXG.as_ref(), library)
    }

    /// Advice about the amdgpu driver is wrong on a system that has `dxg`.
    fn unless_wsl(self, dxg: &Path, library: &Path) -> Self {
        match self {
            Self::NoDriver | Self::NoGpu if dxg.exists() => Self::Wsl { library: library.into() },
            other => other,
        }
    }

    /// Finds out why the runtime started with no GPU: it drops them silently.
    pub(super) fn without_gpus(library: &Path) -> Self {
        if let Err(cause) = check_descriptors() {
            return cause;
        }
        let gpus = driver_gpus();
        let Some(gpu) = gpus.iter().find(|gpu| gpu.open_render_node().is_ok()) else {
            let cause = gpus.iter().find_map(|gpu| gpu.open_render_node().err());
            return cause.unwrap_or(Self::NoGpu).unless_wsl(DXG.as_ref(), library);
        };
        match std::env::var_os(FILTER) {
            Some(value) => Self::Filtered { value: value.to_string_lossy().into_owned() },
            None => Self::UnknownGpu { processor: gpu.processor(), library: library.into() },
        }
    }

    fn from_open(device: PathBuf, error: &io::Error) -> Self {
        /// `EACCES`. `EPERM` has the same `ErrorKind`, but comes from a container's policy.
        const FILE_MODE_FORBIDS: i32 = 13;

        if error.kind() == ErrorKind::NotFound && device == Path::new(KFD) {
            Self::NoDriver
        } else if error.raw_os_error() == Some(FILE_MODE_FORBIDS) {
            Self::PermissionDenied { group: owning_group(&device), device }
        } else {
            Self::DeviceHidden { device, reason: error.to_string() }
        }
    }
}

/// Without spare descriptors the runtime misses GPUs or aborts, and every other check here fails.
pub(super) fn check_descriptors() -> Result<(), Unavailable> {
    /// What the runtime holds for a moment while it starts.
    const SPARE: usize = 6;
    /// `ENFILE` and `EMFILE`, which have no `ErrorKind`.
    const TOO_MANY_FILES: [Option<i32>; 2] = [Some(23), Some(24)];

    let files: io::Result<Vec<_>> = (0..SPARE).map(|_| File::open("/dev/null")).collect();
    match files {
        Err(error) if TOO_MANY_FILES.contains(&error.raw_os_error()) => {
            Err(Unavailable::OutOfDescriptors { reason: error.to_string() })
        }
        _ => Ok(()),
    }
}

fn open_device(device: PathBuf) -> Result<(), Unavailable> {
    match File::options().read(true).write(true).open(&device) {
        Ok(_) => Ok(()),
        Err(error) => Err(Unavailable::from_open(device, &error)),
    }
}

#[cfg(unix)]
fn owning_group(device: &Path) -> Option<String> {
    let id = std::os::unix::fs::MetadataExt::gid(&fs::metadata(device).ok()?);
    // A container's device often belongs to a group that only the host has a name for.
    let group = nix::unistd::Group::from_gid(id.into()).ok().flatten();
    Some(group.map_or_else(|| id.to_string(), |group| group.name))
}

#[cfg(not(unix))]
fn owning_group(_: &Path) -> Option<String> {
    None
}

/// A GPU as the kernel driver lists it.
struct DriverGpu {
    target_version: u32,
    render_minor: u32,
}

impl DriverGpu {
    fn processor(&self) -> String {
        let version = self.target_version;
        format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100)
    }

    fn open_render_node(&self) -> Result<(), Unavailable> {
        open_device(format!("/dev/dri/renderD{}", self.render_minor).into())
    }
}

fn driver_gpus() -> Vec<DriverGpu> {
    let nodes = fs::read_dir(NODES).map_or(0, Iterator::count);
    let gpu = |node| {
        let text = fs::read_to_string(format!("{NODES}/{node}/properties")).ok()?;
        let property = |name: &str| {
            text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
        };
        let render_minor = property("drm_render_minor").filter(|&minor| minor > 0)?;
        Some(DriverGpu {
            target_version: property("gfx_target_version").unwrap_or(0),
            render_minor,
        })
    };
    (0..nodes).filter_map(gpu).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_denied_device_names_the_group_that_owns_it() {
        let error = Unavailable::from_open("/dev/null".into(), &io::Error::from_raw_os_error(13));
        let Unavailable::PermissionDenied { group: Some(group), .. } = &error else {
            panic!("{error}")
        };
        assert!(error.to_string().contains(&format!("usermod -aG {group} ")), "{error}");
    }

    #[test]
    fn wsl_is_not_told_to_load_the_driver() {
        let advice = |dxg: &str| {
            Unavailable::NoDriver.unless_wsl(dxg.as_ref(), "rocr.so".as_ref()).to_string()
        };
        assert!(advice("/nowhere").contains("modprobe"));
        let on_wsl = advice("/dev/null");
        assert!(on_wsl.contains("librocdxg") && !on_wsl.contains("modprobe"), "{on_wsl}");
    }
}
