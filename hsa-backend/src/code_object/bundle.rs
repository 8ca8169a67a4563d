//! A file's device code, one translation unit at a time.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::container::{Container, Containers, Image};
use super::format::Format;
use super::{CodeObject, CodeObjectError, Metadata, Target};

/// The bundles of a file, in order. Only the one that is given out is held expanded.
///
/// After an error it goes on with the next section or library member, if there is one.
pub struct Bundles<'a>(Containers<'a>);

impl<'a> Bundles<'a> {
    /// Opens a file of any [kind that is read](super).
    pub fn new(file: &'a [u8]) -> Result<Self, CodeObjectError> {
        Containers::new(file).map(Self)
    }
}

impl<'a> Iterator for Bundles<'a> {
    type Item = Result<Bundle<'a>, CodeObjectError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(Bundle::new))
    }
}

impl fmt::Debug for Bundles<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundles").finish_non_exhaustive()
    }
}

/// The builds of one translation unit, of which an agent needs one. A bare code object counts as
/// a bundle with one entry.
pub struct Bundle<'a> {
    bytes: Cow<'a, [u8]>,
    builds: Vec<Build>,
}

struct Build {
    id: String,
    range: Range<usize>,
    metadata: Result<Arc<Metadata>, CodeObjectError>,
}

impl<'a> Bundle<'a> {
    fn new(Container { bytes, images }: Container<'a>) -> Self {
        let builds = images.into_iter().map(|Image { id, range }| {
            let metadata = examine(&id, &bytes[range.clone()]).map(Arc::new);
            Build { id, range, metadata }
        });
        Self { builds: builds.collect(), bytes }
    }

    /// Every entry that is for a device, whether or not it can be loaded.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> + Clone {
        self.builds.iter().map(|build| Entry { build, bytes: &self.bytes[build.range.clone()] })
    }

    /// The code that runs on `isa`, a name such as `amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-` or
    /// just `gfx942`.
    ///
    /// If several entries do, one built for that very processor wins over a generic one, and then
    /// the one that fixes more features. An entry for another GPU may be damaged.
    pub fn select(&self, isa: &str) -> Result<Entry<'_>, CodeObjectError> {
        self.select_for(isa, &[])
    }

    /// The same, for an agent whose runtime says that it also runs `generic_isas`.
    pub(super) fn select_for(
        &self,
        isa: &str,
        generic_isas: &[String],
    ) -> Result<Entry<'_>, CodeObjectError> {
        let runs = |target: &Target| {
            target.runs_on(isa) || generic_isas.iter().any(|generic| target.runs_on(generic))
        };
        let candidates = self.entries().filter_map(|entry| {
            let target = entry.target().filter(runs)?;
            Some((entry, (target.specificity(), entry.metadata().is_ok())))
        });
        let best = candidates.max_by(|(_, a), (_, b)| a.cmp(b)).map(|(entry, _)| entry);
        // An entry that names no GPU, such as SPIR-V, may have been meant for this one.
        let unnamed =
            || self.entries().find(|entry| entry.target().is_none() && !entry.is_foreign());
        match best.or_else(unnamed) {
            Some(entry) => entry.metadata().map(|_| entry),
            None => {
                Err(CodeObjectError::nothing_for(isa, self.entries().filter_map(Entry::target)))
            }
        }
    }
}

impl fmt::Debug for Bundle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries()).finish()
    }
}

fn examine(id: &str, image: &[u8]) -> Result<Metadata, CodeObjectError> {
    let format = Format::of(image);
    // With -fgpu-rdc, an entry for SPIR-V holds the bitcode that will become it.
    if id.contains("spirv") {
        return Err(CodeObjectError::SpirV);
    }
    // An offload binary need not state a triple, and its id then starts with a hyphen.
    if !(id.is_empty() || id.starts_with('-') || id.contains("amd")) {
        return Err(CodeObjectError::OtherDevice);
    }
    match format {
        Ok(Format::Elf) => Metadata::read(image),
        Err(named) if named != CodeObjectError::UnknownFormat => Err(named),
        _ => Err(CodeObjectError::malformed("an entry is not machine code")),
    }
}

/// One build in a [`Bundle`].
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    build: &'a Build,
    bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    /// What the bundle calls it, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`. A bare code object's
    /// is empty.
    pub fn id(self) -> &'a str {
        &self.build.id
    }

    /// What it says of itself, or why it is no code object.
    pub fn metadata(self) -> Result<&'a Metadata, CodeObjectError> {
        self.build.metadata.as_deref().map_err(Clone::clone)
    }

    /// A copy that outlives the bundle.
    pub fn to_code_object(self) -> Result<CodeObject, CodeObjectError> {
        Ok(CodeObject { metadata: self.build.metadata.clone()?, bytes: self.bytes.into() })
    }

    pub(super) fn shared_metadata(self) -> Option<Arc<Metadata>> {
        self.build.metadata.as_ref().ok().cloned()
    }

    /// The target in the code's metadata, or in the entry's id if that cannot be read.
    fn target(self) -> Option<Target> {
        match &self.build.metadata {
            Ok(metadata) => Some(metadata.target.clone()),
            Err(_) => Target::of_entry(self.id()),
        }
    }

    fn is_foreign(self) -> bool {
        matches!(self.build.metadata, Err(CodeObjectError::OtherDevice))
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("id", &self.id()).finish_non_exhaustive()
    }
}
