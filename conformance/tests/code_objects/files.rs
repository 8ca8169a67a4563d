//! Writes each kind of file, including those that no compiler at hand emits.

use std::io::Write;

use md5::{Digest, Md5};
use object::elf;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

pub(crate) const HOST: &str = "host-x86_64-unknown-linux-gnu-";

fn u32_le(value: usize) -> [u8; 4] {
    u32::try_from(value).unwrap().to_le_bytes()
}

pub(crate) fn u64_le(value: usize) -> [u8; 8] {
    (value as u64).to_le_bytes()
}

pub(crate) fn patched(file: &[u8], offset: usize, bytes: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    file
}

/// Joins `parts` as a linker does, each on a multiple of `alignment`.
pub(crate) fn joined(parts: &[&[u8]], alignment: usize) -> Vec<u8> {
    parts.iter().fold(Vec::new(), |mut all, part| {
        all.resize(all.len().next_multiple_of(alignment), 0);
        all.extend(*part);
        all
    })
}

/// A section's name, type and bytes. A symbol table's names are in the section before it.
pub(crate) type Section<'a> = (&'a str, u32, &'a [u8]);

pub(crate) const SECTION_HEADER_SIZE: usize = 64;

/// A shared object with no segments. Its section headers end the file, the names' last of all.
fn elf_file(machine: u16, sections: &[Section<'_>]) -> Vec<u8> {
    let names: String =
        sections.iter().map(|(name, ..)| format!("\0{name}")).collect::<String>() + "\0";
    let mut file = vec![0; 64];
    let mut headers = vec![0; SECTION_HEADER_SIZE];
    let mut name_offset = 1;
    for (index, &(name, kind, bytes)) in
        sections.iter().chain([&("", elf::SHT_STRTAB, names.as_bytes())]).enumerate()
    {
        file.resize(file.len().next_multiple_of(8), 0);
        headers.extend([u32_le(name_offset), kind.to_le_bytes()].concat());
        headers.extend([0, 0, file.len(), bytes.len(), index, 4, 0].into_iter().flat_map(u64_le));
        file.extend(bytes);
        name_offset += name.len() + 1;
    }
    file.resize(file.len().next_multiple_of(8), 0);
    let os_abi = if machine == elf::EM_AMDGPU { 64 } else { 0 };
    let count = sections.len() as u16 + 2;
    let header = [
        &[0x7f, b'E', b'L', b'F', 2, 1, 1, os_abi, 3, 0, 0, 0, 0, 0, 0, 0][..],
        &[elf::ET_DYN, machine, 1, 0].map(u16::to_le_bytes).concat(),
        &[0, 0, file.len()].map(u64_le).concat(),
        &u32_le(0x52f),
        &[64, 56, 0, 64, count, count - 1].map(u16::to_le_bytes).concat(),
    ];
    [patched(&file, 0, &header.concat()), headers].concat()
}

pub(crate) fn host_file(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let sections = sections.iter().map(|&(name, bytes)| (name, elf::SHT_PROGBITS, bytes));
    elf_file(elf::EM_X86_64, &Vec::from_iter(sections))
}

/// The least that the metadata says of a kernel.
pub(crate) fn kernel(name: &str) -> Value {
    json!({
        ".name": name, ".symbol": format!("{name}.kd"),
        ".kernarg_segment_size": 0, ".kernarg_segment_align": 8,
        ".group_segment_fixed_size": 0, ".private_segment_fixed_size": 0,
        ".sgpr_count": 8, ".vgpr_count": 4, ".wavefront_size": 64, ".max_flat_workgroup_size": 256,
    })
}

/// A code object with this metadata and these further sections. Its flags say gfx906.
pub(crate) fn code_object_with(metadata: &Value, more: &[Section<'_>]) -> Vec<u8> {
    let packed = rmp_serde::to_vec(metadata).unwrap();
    let header = [7, packed.len(), 32].map(u32_le).concat();
    let note = joined(&[&header, b"AMDGPU\0", &packed, b""], 4);
    elf_file(elf::EM_AMDGPU, &[&[(".note", elf::SHT_NOTE, &note[..])], more].concat())
}

pub(crate) fn code_object(target: &str, names: &[&str]) -> Vec<u8> {
    let kernels: Vec<_> = names.iter().map(|name| kernel(name)).collect();
    let target = format!("amdgcn-amd-amdhsa--{target}");
    code_object_with(&json!({"amdhsa.target": target, "amdhsa.kernels": kernels}), &[])
}

pub(crate) fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = [b"__CLANG_OFFLOAD_BUNDLE__".as_slice(), &u64_le(entries.len())].concat();
    let mut offset = file.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, bytes) in entries {
        file.extend([offset, bytes.len(), id.len()].into_iter().flat_map(u64_le).chain(id.bytes()));
        offset += bytes.len();
    }
    file.extend(entries.iter().flat_map(|(_, bytes)| *bytes));
    file
}

/// What hipcc makes of a source file with these kernels.
pub(crate) fn hip_bundle(targets: &[&str], names: &[&str]) -> Vec<u8> {
    let build =
        |target: &&str| (format!("hipv4-amdgcn-amd-amdhsa--{target}"), code_object(target, names));
    let builds: Vec<_> = targets.iter().map(build).collect();
    let entries = builds.iter().map(|(id, code)| (id.as_str(), code.as_slice()));
    bundle(&Vec::from_iter([(HOST, &[][..])].into_iter().chain(entries)))
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    Zlib,
    Zstd,
}

pub(crate) fn compressed(version: u8, method: Method, bundle: &[u8]) -> Vec<u8> {
    let stream = match method {
        // Stored blocks leave the bundle's own bytes in the stream, magic numbers and all.
        Method::Zlib => {
            let mut encoder =
                flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::none());
            encoder.write_all(bundle).unwrap();
            encoder.finish().unwrap()
        }
        Method::Zstd => compress_to_vec(bundle, CompressionLevel::Fastest),
    };
    let sizes = match version {
        1 => u32_le(bundle.len()).to_vec(),
        2 => [24 + stream.len(), bundle.len()].map(u32_le).concat(),
        _ => [32 + stream.len(), bundle.len()].map(u64_le).concat(),
    };
    [b"CCOB", &[version, 0, method as u8, 0][..], &sizes, &Md5::digest(bundle)[..8], &stream]
        .concat()
}

/// Each image has its triple and its architecture. Version 1 takes only one.
pub(crate) fn offload_binary(version: u8, images: &[(&str, &str, &[u8])]) -> Vec<u8> {
    let mut entries = Vec::new();
    let mut file = vec![0; 32 + 40 * images.len()];
    let mut append = |bytes: &[u8]| {
        file.extend(bytes);
        file.len() - bytes.len()
    };
    for &(triple, arch, image) in images {
        let mut records = Vec::new();
        for (key, value) in [("arch", arch), ("triple", triple)] {
            records.extend([key, value].map(|text| append(format!("{text}\0").as_bytes())));
            records.extend((version > 1).then_some(value.len()));
        }
        let records = append(&Vec::from_iter(records.into_iter().flat_map(u64_le)));
        entries.extend([0x1_0001, records, 2, append(image), image.len()].map(u64_le).concat());
    }
    let count = if version == 1 { 40 } else { images.len() };
    let header = [file.len(), 32, count].map(u64_le).concat();
    patched(
        &file,
        0,
        &[&[0x10, 0xff, 0x10, 0xad, version, 0, 0, 0][..], &header, &entries].concat(),
    )
}

pub(crate) fn static_library(members: &[&[u8]]) -> Vec<u8> {
    let mut file = b"!<arch>\n".to_vec();
    for member in members {
        writeln!(file, "{:48}{:<10}`", "member.o/", member.len()).unwrap();
        file.extend(*member);
        file.resize(file.len().next_multiple_of(2), b'\n');
    }
    file
}
