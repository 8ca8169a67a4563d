//! Finding and loading libhsa-runtime64.

use std::error::Error;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::Library;

use super::sys::Api;
use super::unavailable::Unavailable;

const NAME: &str = "libhsa-runtime64.so.1";
/// It comes only with development packages.
const UNVERSIONED_NAME: &str = "libhsa-runtime64.so";

/// A runtime that stays loaded for the rest of the process, since it starts threads of its own.
pub(super) struct Loaded {
    pub(super) api: Api,
    /// The file, with links followed: its name holds the runtime's version.
    pub(super) path: PathBuf,
}

/// The files to try, in order. A bare name is looked up as the system's loader does.
pub(super) fn candidates() -> Vec<PathBuf> {
    let mut files = Vec::new();
    // The loader answers a bare name with the copy that it has loaded, wherever that came from.
    if is_loaded() {
        files.push(NAME.into());
    }
    files.extend(folder_in("ROCM_PATH").map(|root| root.join("lib").join(NAME)));
    files.push(NAME.into());
    files
        .extend(["/opt/rocm/lib", "/opt/rocm/core/lib"].map(|folder| Path::new(folder).join(NAME)));
    let user = folder_in("HOME").map(|home| home.join(".local"));
    let environments = [folder_in("VIRTUAL_ENV"), folder_in("CONDA_PREFIX"), user];
    files.extend(environments.iter().flatten().flat_map(|prefix| installed_by_pip(prefix)));
    files.push(UNVERSIONED_NAME.into());
    files
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// The copies in the wheel `rocm-sdk-core`, under any version of Python.
fn installed_by_pip(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    (fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"))
        .map(|python| python.path().join("site-packages/_rocm_sdk_core/lib").join(NAME))
        .filter(|file| file.exists())
}

#[cfg(target_os = "linux")]
fn is_loaded() -> bool {
    use libloading::os::unix::{Library, RTLD_LAZY};
    // SAFETY: with this flag nothing is loaded, so no code runs.
    unsafe { Library::open(Some(NAME), RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok()
}

#[cfg(not(target_os = "linux"))]
fn is_loaded() -> bool {
    false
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
                let path = file_defining(api.hsa_init as *const c_void)
                    .unwrap_or_else(|| candidate.clone());
                return Ok(Loaded { api, path });
            }
            Err(error) => {
                let reason = error.source().unwrap_or(&error).to_string();
                // The loader names the file that it missed, which may be a dependency.
                let prefix = format!("{}: ", candidate.display());
                attempts
                    .push(format!("{prefix}{}", reason.strip_prefix(&prefix).unwrap_or(&reason)));
            }
        }
    }
    Err(Unavailable::NoRuntime { attempts })
}

#[cfg(target_os = "linux")]
fn file_defining(function: *const c_void) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: on success `dladdr` fills `info`, whose name lives as long as the library is loaded.
    let name = unsafe {
        (libc::dladdr(function, info.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(info.assume_init().dli_fname))?
    };
    fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}

#[cfg(not(target_os = "linux"))]
fn file_defining(_: *const c_void) -> Option<PathBuf> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wheel_is_found_under_its_python() {
        let prefix = tempfile::tempdir().unwrap();
        let folder = prefix.path().join("lib/python3.13/site-packages/_rocm_sdk_core/lib");
        fs::create_dir_all(prefix.path().join("lib/python3.12/site-packages")).unwrap();
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(NAME), "").unwrap();
        assert_eq!(installed_by_pip(prefix.path()).collect::<Vec<_>>(), [folder.join(NAME)]);
    }
}
