//! The formats that compilers wrap around code objects. A new one is a file here, and a `Format`.

mod clang_bundle;
mod compressed;
mod host;
mod offload_binary;

use std::borrow::Cow;
use std::ops::Range;
use std::vec;

use self::compressed::Allowance;
use super::format::Format;
use super::{CodeObjectError, elf};

/// The builds of one translation unit, as a container holds them.
pub(super) struct Container<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub images: Vec<Image>,
}

/// One build, not yet looked into.
pub(super) struct Image {
    /// What the container calls it. It is empty for a code object that has no container.
    pub id: String,
    pub range: Range<usize>,
}

/// A part of a file that holds device code.
enum Region<'a> {
    Image {
        id: String,
        bytes: &'a [u8],
    },
    /// Containers, one after another, with zeros between them.
    Sequence(Sequence<'a>),
}

struct Sequence<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Region<'a> {
    fn sequence(bytes: &'a [u8]) -> Self {
        Self::Sequence(Sequence { bytes, position: 0 })
    }
}

/// The containers of a file, each expanded when its turn comes.
pub(super) struct Containers<'a> {
    file_length: usize,
    regions: vec::IntoIter<Region<'a>>,
    current: Option<Sequence<'a>>,
    allowance: Allowance,
}

impl<'a> Containers<'a> {
    pub(super) fn new(file: &'a [u8]) -> Result<Self, CodeObjectError> {
        let regions = match Format::of(file)? {
            Format::Elf if elf::is_for_a_gpu(file)? => {
                vec![Region::Image { id: String::new(), bytes: file }]
            }
            Format::Elf => host::regions_of_elf(file)?,
            Format::StaticLibrary => host::regions_of_static_library(file)?,
            Format::Bundle | Format::CompressedBundle | Format::OffloadBinary => {
                vec![Region::sequence(file)]
            }
        };
        Ok(Self {
            file_length: file.len(),
            regions: regions.into_iter(),
            current: None,
            allowance: Allowance::for_file(file),
        })
    }

    /// Reads the container at `position`. It steps by the stated size, since a magic number can
    /// also occur within compressed data.
    fn read(&mut self, sequence: Sequence<'a>) -> Result<Container<'a>, CodeObjectError> {
        let Sequence { bytes, position } = sequence;
        let rest = &bytes[position..];
        let read = match Format::of(rest) {
            Ok(Format::Bundle) => clang_bundle::read(rest),
            Ok(Format::CompressedBundle) => compressed::read(rest, &mut self.allowance),
            Ok(Format::OffloadBinary) => offload_binary::read(rest),
            // A section may hold one bare image in place of a container.
            Ok(Format::Elf) if position == 0 => {
                Ok((Container::bare(String::new(), rest), rest.len()))
            }
            Err(named) if named != CodeObjectError::UnknownFormat => Err(named),
            _ => Err(CodeObjectError::malformed(format!(
                "the last {} bytes of its device code are neither a bundle nor padding",
                rest.len()
            ))),
        };
        let (container, size) = read.map_err(|error| match error {
            CodeObjectError::Truncated { .. } if bytes.len() < self.file_length => {
                CodeObjectError::malformed("a bundle runs past the end of its section")
            }
            CodeObjectError::Truncated { needed, .. } => CodeObjectError::Truncated {
                length: bytes.len() as u64,
                needed: needed.saturating_add(position as u64),
            },
            other => other,
        })?;
        self.current = Some(Sequence { bytes, position: position + size });
        Ok(container)
    }
}

impl<'a> Container<'a> {
    fn bare(id: String, bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.into(), images: vec![Image { id, range: 0..bytes.len() }] }
    }
}

/// An error ends its region, since nothing says where the next container starts.
impl<'a> Iterator for Containers<'a> {
    type Item = Result<Container<'a>, CodeObjectError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let region = self.current.take().map(Region::Sequence).or_else(|| self.regions.next());
            match region? {
                Region::Image { id, bytes } => return Some(Ok(Container::bare(id, bytes))),
                Region::Sequence(Sequence { bytes, position }) => {
                    if let Some(padding) = bytes[position..].iter().position(|&byte| byte != 0) {
                        return Some(self.read(Sequence { bytes, position: position + padding }));
                    }
                }
            }
        }
    }
}

/// Real ids have fewer than 100 bytes.
const MAX_ID_LENGTH: usize = 256;

/// The text of an id, or of a part of one.
fn id_text(bytes: &[u8]) -> Result<String, CodeObjectError> {
    if bytes.len() > MAX_ID_LENGTH {
        let reason = format!("the name of an entry is longer than {MAX_ID_LENGTH} bytes");
        return Err(CodeObjectError::malformed(reason));
    }
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

/// The same, for an id that starts `bytes` and ends with a zero.
fn terminated_id_text(bytes: &[u8]) -> Result<String, CodeObjectError> {
    let length = bytes.iter().take(MAX_ID_LENGTH + 1).take_while(|&&byte| byte != 0).count();
    id_text(&bytes[..length])
}

/// A bundle has an entry for the host, which holds no device code.
fn is_for_the_host(id: &str) -> bool {
    id.starts_with("host-")
}
