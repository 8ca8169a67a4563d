//! The paths that the emulator answers for. None of them exists on disk.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use tempfile::TempDir;

use crate::config::Config;
use crate::driver::Driver;
use crate::topology::Topology;

/// A path of the driver's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DriverPath<'a> {
    Kfd,
    RenderNode {
        minor: u32,
    },
    /// A path below the topology folder.
    Topology(&'a str),
    /// The list of kernel modules, in which `rocminfo` looks for amdgpu.
    Modules,
    /// A path below the amdgpu module's folder.
    Module(&'a str),
    /// A path below the second NUMA node, on a host that has none. ROCr 5.2 must find CPUs there.
    SecondNode(&'a str),
}

const SECOND_NODE: &str = "/sys/devices/system/node/node1";
const ALL_CPUS: &str = "/sys/devices/system/cpu";

fn lacks_second_node() -> bool {
    Driver::current().is_some_and(|driver| driver.config.cpu_nodes() > 1)
        && !Path::new(SECOND_NODE).exists()
}

impl<'a> DriverPath<'a> {
    /// Runs on every `open` in the process, so it neither allocates nor locks.
    pub(crate) fn parse(path: &'a str) -> Option<Self> {
        let below = |folder| match path.strip_prefix(folder)? {
            "" => Some(""),
            rest => Some(rest.strip_prefix('/')?.trim_matches('/')),
        };
        match path {
            "/dev/kfd" => Some(Self::Kfd),
            "/proc/modules" => Some(Self::Modules),
            _ => (path.strip_prefix("/dev/dri/renderD"))
                .and_then(|minor| Some(Self::RenderNode { minor: minor.parse().ok()? }))
                .or_else(|| below("/sys/devices/virtual/kfd/kfd/topology").map(Self::Topology))
                .or_else(|| below("/sys/class/kfd/kfd/topology").map(Self::Topology))
                .or_else(|| below("/sys/module/amdgpu").map(Self::Module))
                .or_else(|| {
                    below(SECOND_NODE).filter(|_| lacks_second_node()).map(Self::SecondNode)
                }),
        }
    }

    pub(crate) fn open(self) -> io::Result<OwnedFd> {
        let config = Config::get()?;
        let driver = |injected: Option<Errno>| match injected {
            Some(error) => Err(error.into()),
            None => Driver::start(config),
        };
        match self {
            Self::Kfd => driver(config.kfd_error)?.open_kfd(),
            Self::RenderNode { minor } => {
                let gpu =
                    config.gpus().find(|gpu| gpu.render_minor() == minor).ok_or(Errno::NOENT)?;
                driver(config.render_error.filter(|_| gpu.0 == 0))?.open_render_node(gpu)
            }
            Self::Topology(path) => {
                text_file(Topology::new(config).file(path).ok_or(Errno::NOENT)?)
            }
            Self::Modules => text_file("amdgpu 4096 0 - Live 0x0000000000000000\n"),
            Self::Module("initstate") => text_file("live\n"),
            Self::Module("refcnt") => text_file("0\n"),
            Self::Module(_) => Err(Errno::NOENT.into()),
            Self::SecondNode(path) => Ok(File::open(Path::new(ALL_CPUS).join(path))?.into()),
        }
    }

    /// A temporary folder that lists the same names as this one.
    pub(crate) fn listing(self) -> io::Result<TempDir> {
        let names: Vec<OsString> = match self {
            Self::Topology(path) => match &Topology::new(Config::get()?).list(path)[..] {
                [] => return Err(Errno::NOENT.into()),
                names => names.iter().map(OsString::from).collect(),
            },
            Self::SecondNode(path) => fs::read_dir(Path::new(ALL_CPUS).join(path))?
                .map(|entry| Ok(entry?.file_name()))
                .collect::<io::Result<_>>()?,
            Self::Module("holders") => Vec::new(),
            _ => return Err(Errno::NOENT.into()),
        };
        let folder = TempDir::with_prefix("kfd-emulator.")
            .inspect_err(|error| report!("cannot make a temporary folder; set TMPDIR: {error}"))?;
        for name in names {
            fs::create_dir(folder.path().join(name))?;
        }
        Ok(folder)
    }
}

fn text_file(text: &str) -> io::Result<OwnedFd> {
    let mut file = File::from(memfd_create("kfd-emulator-text", MemfdFlags::CLOEXEC)?);
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_drivers_paths_are_claimed() {
        let nodes = DriverPath::parse("/sys/class/kfd/kfd/topology/nodes/");
        assert_eq!(nodes, Some(DriverPath::Topology("nodes")));
        for path in ["/dev/kfd2", "/dev/dri/card0", "/sys/module/amdgpu_x", "dev/kfd", ""] {
            assert_eq!(DriverPath::parse(path), None, "{path}");
        }
    }
}
