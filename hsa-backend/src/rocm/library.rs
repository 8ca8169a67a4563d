//! Finding and loading libhsa-runtime64.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::Library;

use super::Unavailable;
use super::sys::Api;

/// The name without a version comes only with development packages.
const NAMES: [&str; 2] = ["libhsa-runtime64.so.1", "libhsa-runtime64.so"];

/// A runtime that stays loaded for the rest of the process, since it starts threads of its own.
pub(super) struct Loaded {
    pub(super) api: Api,
    /// The file, with links followed: its name holds the runtime's version.
    pub(super) path: PathBuf,
}

/// The files to try, in order. A bare name is looked up as the system's loader does.
pub(super) fn candidates() -> Vec<PathBuf> {
    let configured = env::var_os("ROCM_PATH").filter(|root| !root.is_empty());
    let folders = [Some(PathBuf::new()), configured.map(|root| Path::new(&root).join("lib"))]
        .into_iter()
        .flatten()
        .chain(["/opt/rocm/lib".into(), "/opt/rocm/core/lib".into()]);
    folders.map(|folder| folder.join(NAMES[0])).chain([NAMES[1].into()]).collect()
}

/// Loads the first of `candidates` that the system can.
///
/// # Safety
///
/// Loading a library runs its code. Each candidate must be harmless to load, and must be an HSA
/// runtime if it has the functions of one.
pub(super) unsafe fn load(candidates: &[PathBuf]) -> Result<Loaded, Unavailable> {
    let mut attempts = Vec::new();
    for candidate in candidates {
        // SAFETY: the caller vouches for the library.
        match unsafe { Library::new(candidate) } {
            Ok(library) => {
                // SAFETY: as above, and the library is never unloaded once this has succeeded.
                let api = unsafe { Api::resolve(&library) }.map_err(|symbol| {
                    Unavailable::NotARuntime { library: candidate.clone(), symbol }
                })?;
                std::mem::forget(library);
                let path =
                    file_mapped_at(api.hsa_init as usize).unwrap_or_else(|| candidate.clone());
                return Ok(Loaded { api, path });
            }
            Err(error) => {
                let (name, reason) =
                    (candidate.display(), error.source().unwrap_or(&error).to_string());
                // The loader names the file that it missed, which may be a dependency.
                let prefix = format!("{name}: ");
                attempts
                    .push(format!("{prefix}{}", reason.strip_prefix(&prefix).unwrap_or(&reason)));
            }
        }
    }
    Err(Unavailable::NoRuntime { attempts })
}

fn file_mapped_at(address: usize) -> Option<PathBuf> {
    fs::read_to_string("/proc/self/maps").ok()?.lines().find_map(|line| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then_some(line[line.find('/')?..].into())
    })
}
