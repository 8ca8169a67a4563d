//! Finds the device code in a host's executable, shared library, object file or static library.

use object::LittleEndian as LE;
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use serde::Deserialize;

use super::{Region, is_for_the_host, terminated_id_text};
use crate::code_object::elf::{self, Identity};
use crate::code_object::format::{BUNDLE_MAGIC, Format};
use crate::code_object::{CodeObjectError, bounds, metadata};

const MAX_PATH_LENGTH: usize = 4096;

/// The parts that hold device code. It is an error if there is none.
pub(super) fn regions_of_elf(file: &[u8]) -> Result<Vec<Region<'_>>, CodeObjectError> {
    let regions = device_sections(file)?;
    if regions.is_empty() { Err(Identity::read(file)?.foreign()) } else { Ok(regions) }
}

/// The same, for all members. A member with no device code is an ordinary part of a library.
pub(super) fn regions_of_static_library(file: &[u8]) -> Result<Vec<Region<'_>>, CodeObjectError> {
    let mut regions = Vec::new();
    for member in ArchiveFile::parse(file).map_err(CodeObjectError::malformed)?.members() {
        let member = member.map_err(CodeObjectError::malformed)?;
        // Members may share a name, and each would be read to its end.
        if member.name().len() > MAX_PATH_LENGTH {
            return Err(CodeObjectError::malformed("the name of a member is longer than any path"));
        }
        let (offset, size) = member.file_range();
        let bytes = bounds::part(file, offset, size)?;
        match Format::of(bytes) {
            _ if bytes.is_empty() => {}
            Ok(Format::Elf) if !elf::is_for_a_gpu(bytes)? => {
                regions.extend(device_sections(bytes)?);
            }
            Err(CodeObjectError::UnknownFormat) => {}
            _ => regions.push(Region::sequence(bytes)),
        }
    }
    if regions.is_empty() { Err(CodeObjectError::NoDeviceCode) } else { Ok(regions) }
}

fn device_sections(file: &[u8]) -> Result<Vec<Region<'_>>, CodeObjectError> {
    // ROCm has no other hosts.
    if !Identity::read(file)?.is_64_bit_little_endian() {
        return Ok(Vec::new());
    }
    let header = elf::header(file)?;
    let sections = elf::sections(header, file)?;
    if sections.is_empty() {
        return Ok(Vec::new());
    }
    let names = header
        .section_strings_index(LE, file)
        .and_then(|index| sections.section(index)?.data(LE, file))
        .map_err(CodeObjectError::malformed)?;

    let mut regions = Vec::new();
    for section in sections.iter() {
        // Only a name's start is compared, so one long name that all sections share costs nothing.
        let name = names.get(section.sh_name(LE) as usize..).unwrap_or_default();
        let bytes = section.data(LE, file).map_err(CodeObjectError::malformed)?;
        if name.starts_with(b".rocm_kpack_ref\0") {
            return Err(kpack_reference(bytes));
        } else if bytes.is_empty() {
            continue;
        } else if name.starts_with(b".hip_fatbin\0") || name.starts_with(b".llvm.offloading") {
            regions.push(Region::sequence(bytes));
        } else if let Some(id) = name.strip_prefix(BUNDLE_MAGIC) {
            let id = terminated_id_text(id)?;
            regions.extend((!is_for_the_host(&id)).then_some(Region::Image { id, bytes }));
        }
    }
    Ok(regions)
}

/// The paths come from the file, so they are shown and never opened.
fn kpack_reference(section: &[u8]) -> CodeObjectError {
    #[derive(Deserialize)]
    struct Reference {
        kpack_search_paths: Vec<String>,
    }
    let paths =
        metadata::from_message_pack(section).map(|found: Reference| found.kpack_search_paths);
    CodeObjectError::KpackReference { search_paths: paths.unwrap_or_default() }
}
