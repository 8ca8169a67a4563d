//! Why a file gave no code object.

use std::collections::HashSet;
use std::fmt::Display;

use super::Target;
use crate::text::shortened_list;

/// Why a file gave no code object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodeObjectError {
    /// The file is of some other kind.
    #[error(
        "not a code object: it is not an ELF file, a static library, an offload bundle or an offload binary"
    )]
    UnknownFormat,
    /// The file holds HSAIL.
    #[error(
        "this is a BRIG (HSAIL) module, and ROCm no longer has a finalizer for it; \
         compile the source with clang for amdgcn-amd-amdhsa"
    )]
    Brig,
    /// The file is an offload bundle whose compression is not a known one.
    #[error(
        "this offload bundle is compressed, but not with zlib or zstd in format 1 to 3; \
         build with --no-offload-compress, \
         or unpack it with clang-offload-bundler --unbundle"
    )]
    CompressedBundle,
    /// The file is an offload bundle with nothing for an AMD GPU.
    #[error("this offload bundle has no entry for amdgcn-amd-amdhsa")]
    EmptyBundle,
    /// The file is ELF for another AMDGPU runtime, or for a host and with no device code.
    #[error(
        "this ELF file is not for amdgcn-amd-amdhsa (machine {machine}, OS ABI {os_abi}), \
         and has no device code in a .hip_fatbin or .llvm.offloading section"
    )]
    ForeignElf {
        /// The header's `e_machine`.
        machine: u16,
        /// The header's `EI_OSABI`.
        os_abi: u8,
    },
    /// The file is a relocatable object, which no runtime loads.
    #[error("this object file is not linked yet; link it with ld.lld -shared")]
    NotLinked,
    /// The format is too old or too new.
    #[error(
        "code object version {version} is not supported, only 3 to 6; \
         rebuild with -mcode-object-version=5"
    )]
    UnsupportedVersion {
        /// The file's version.
        version: u32,
    },
    /// The file ends early.
    #[error("the file is truncated: it has {length} bytes but needs at least {needed}")]
    Truncated {
        /// Its length.
        length: u64,
        /// The end of the first part that is missing.
        needed: u64,
    },
    /// The file contradicts its format.
    #[error("the code object is malformed: {reason}")]
    Malformed {
        /// What is wrong.
        reason: String,
    },
    /// Nothing in the file runs on the agent.
    #[error(
        "the code was built for {}, but the agent is {isa}",
        shortened_list(built_for, " and ")
    )]
    WrongTarget {
        /// The agent's ISA.
        isa: String,
        /// What the file offers.
        built_for: Vec<Target>,
    },
    /// The file, or the entry, is LLVM bitcode.
    #[error(
        "this is LLVM bitcode, which is not machine code yet; \
         link it first, or build without -fgpu-rdc, -flto and -emit-llvm"
    )]
    Bitcode,
    /// The file, or the entry, is SPIR-V.
    #[error(
        "this is SPIR-V, which HIP compiles at run time and ROCr cannot load; \
         build for a GPU, as with --offload-arch=gfx942 in place of amdgcnspirv"
    )]
    SpirV,
    /// The entry is for a device that is no AMD GPU.
    #[error("this entry is not for an AMD GPU")]
    OtherDevice,
    /// The file is one of ROCm's kpack archives.
    #[error(
        "this is a kpack archive, which is not read; extract its code objects with ROCm's kpack tools"
    )]
    KpackArchive,
    /// The file is a library whose device code has been moved to kpack archives.
    #[error(
        "its device code was moved to kpack archives, which are not read; it looks for them at [{}]",
        shortened_list(search_paths, ", ")
    )]
    KpackReference {
        /// Where the library says that they are, relative to itself.
        search_paths: Vec<String>,
    },
    /// The file is a static library with nothing for a device.
    #[error("no member of this static library has device code")]
    NoDeviceCode,
    /// The file is an offload binary of a newer format.
    #[error("offload binary version {version} is not supported, only 1 and 2")]
    OffloadBinaryVersion {
        /// The file's version.
        version: u32,
    },
    /// The code names its processor only by a number that is newer than this crate.
    #[error(
        "the code is for the unknown processor {machine:#x}; state amdhsa.target in its metadata"
    )]
    UnknownProcessor {
        /// The low byte of the header's `e_flags`.
        machine: u8,
    },
    /// The file's compressed bundles expand past the [limit](super).
    #[error(
        "its compressed bundles expand to {size} bytes or more, above the limit of {limit} for a file of its size"
    )]
    TooLarge {
        /// What they state, up to the first that is too much.
        size: u64,
        /// The limit for this file.
        limit: u64,
    },
    /// One code object was asked for, but the file has several for the agent.
    #[error(
        "{count} bundles have code for the agent; read them with Bundles, or load them all with Agent::load"
    )]
    SeveralBundles {
        /// How many bundles have one.
        count: usize,
    },
}

impl CodeObjectError {
    pub(super) fn malformed(reason: impl Display) -> Self {
        Self::Malformed { reason: reason.to_string() }
    }

    /// The error for code that is built only for `targets`, none of which runs on `isa`.
    pub(crate) fn nothing_for(isa: &str, targets: impl IntoIterator<Item = Target>) -> Self {
        let mut seen = HashSet::new();
        let built_for: Vec<_> =
            targets.into_iter().filter(|target| seen.insert(target.clone())).collect();
        if built_for.is_empty() {
            Self::EmptyBundle
        } else {
            Self::WrongTarget { isa: isa.to_owned(), built_for }
        }
    }
}
