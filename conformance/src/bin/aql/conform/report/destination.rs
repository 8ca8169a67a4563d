//! Where a report goes.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use crate::cli::{Error, Exit, Output};

pub(in crate::conform) struct Destination {
    /// As the user named it.
    name: String,
    kind: Kind,
}

enum Kind {
    /// Standard output, a pipe or a device.
    Stream(Output<Box<dyn Write>>),
    /// A regular file, which need not exist yet. The path is absolute, and is not a symbolic link.
    File(PathBuf),
}

impl Destination {
    /// Opens `path`, or standard output. A FIFO makes this wait for its reader.
    pub(in crate::conform) fn open(path: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = path else {
            return Ok(Self { name: "standard output".into(), kind: Kind::stream(io::stdout()) });
        };
        let name = path.display().to_string();
        let kind = Kind::open(path).map_err(|error| cannot_write(&name, &error))?;
        Ok(Self { name, kind })
    }

    pub(super) fn is_stream(&self) -> bool {
        matches!(self.kind, Kind::Stream(_))
    }

    /// Adds `text` to a stream, or makes it the whole of a file.
    pub(super) fn write(&mut self, text: &str) -> Result<(), Error> {
        let result = match &mut self.kind {
            Kind::Stream(out) => out.write_all(text.as_bytes()).and_then(|()| out.flush()),
            Kind::File(path) => write_file(path, text),
        };
        result.map_err(|error| cannot_write(&self.name, &error))
    }
}

fn cannot_write(name: &str, error: &io::Error) -> Error {
    Error::new(Exit::BadInput, format_args!("cannot write the report to {name}: {error}"))
}

impl Kind {
    fn stream(writer: impl Write + 'static) -> Self {
        Self::Stream(Output::new(Box::new(writer)))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let append = || File::options().append(true).open(path);
        match path.metadata() {
            Ok(metadata) if !metadata.is_file() => return append().map(Self::stream),
            // Renaming would replace even a file that is read-only.
            Ok(_) => drop(append()?),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        // `canonicalize` would refuse a link to a file that is yet to be made.
        let mut target = path::absolute(path)?;
        while let Ok(link) = target.read_link() {
            let folder = folder_of(&target).canonicalize()?;
            // A name such as /dev/stdout stands for a descriptor that others write to as well.
            if folder.starts_with("/proc") {
                return append().map(Self::stream);
            }
            target = folder.join(link);
        }
        Ok(Self::File(target))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn write_file(path: &Path, text: &str) -> io::Result<()> {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    replace(path, text).or_else(|error| match error.kind() {
        // A file in another user's folder, or one mounted into a container, can only be overwritten.
        PermissionDenied | ReadOnlyFilesystem | ResourceBusy => fs::write(path, text),
        _ => Err(error),
    })
}

/// Leaves the file with either its old text or all of `text`, whatever happens.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    // Unlike a temporary file's default, these options give it the permissions of any new file.
    let mut temporary = tempfile::Builder::new()
        .prefix(".aql-report")
        .make_in(folder_of(path), |path| File::create_new(path))?;
    let file = temporary.as_file_mut();
    if let Ok(old) = path.metadata() {
        // Some file systems have no permissions to set.
        let _ = file.set_permissions(old.permissions());
    }
    file.write_all(text.as_bytes())?;
    file.sync_data()?;
    temporary.persist(path)?;
    Ok(())
}
