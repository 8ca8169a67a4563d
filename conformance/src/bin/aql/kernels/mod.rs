//! `aql kernels`.

mod found;
pub(crate) mod input;
mod json;
mod listing;
mod text;

use std::io;
use std::path::{Path, PathBuf};

use aql_core::TargetId;
use hsa_backend::code_object::{Bundle, Bundles, CodeObjectError, Entry, Metadata};

use self::found::{Found, Severity};
use self::listing::{Kernel, Listing, Origin};
use crate::cli::{self, Error, Exit, Format};

/// List the kernels in code objects, offload bundles, libraries and programs
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Show only the code that runs on this GPU, such as gfx90a or gfx942:xnack-
    #[arg(long, value_name = "NAME")]
    gfx: Option<String>,
    /// Show only the kernels whose name, mangled or not, contains this
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// List the targets that each file has code for, and not the kernels
    #[arg(long)]
    targets: bool,
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// What clang or hipcc wrote, or a library or program that holds it; - is standard input
    #[arg(value_name = "FILE", default_value = input::STANDARD_INPUT)]
    files: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<Exit, Error> {
    if let Some(isa) = args.gfx.as_deref().map(str::to_ascii_lowercase) {
        let consequence = "only code built for that very name is listed";
        cli::warn_of_unknown_gpu(TargetId::new(&isa).processor(), consequence);
    }
    let mut listing: Box<dyn Listing> = match args.format {
        Format::Json => Box::new(json::Json::new(cli::stdout())),
        Format::Text => Box::new(text::Text::new(cli::stdout(), args.files.len() > 1)),
    };
    let mut exit = Exit::Success;
    for path in &args.files {
        exit = exit.max(list_file(args, path, &mut *listing)?);
    }
    listing.finish(exit)?;
    Ok(exit)
}

/// Lists what can be read of a file, and then reports the rest.
fn list_file(args: &Args, path: &Path, listing: &mut dyn Listing) -> io::Result<Exit> {
    let file = input::name(path);
    let bytes = match input::read(path) {
        Ok(bytes) => bytes,
        Err(cause) => {
            cli::report("error", format_args!("cannot read {file}: {cause}"));
            return Ok(Exit::BadInput);
        }
    };

    let mut scan = Scan { args, file: &file, listing, found: Found::default() };
    match Bundles::new(&bytes) {
        Ok(mut bundles) => bundles.try_for_each(|bundle| scan.bundle(bundle))?,
        Err(error) => scan.found.add_problem("", &error),
    }
    let Scan { found, .. } = scan;
    if args.targets {
        listing.targets(&file, &found.targets)?;
    }
    listing.flush()?;

    let mut exit = Exit::Success;
    for (severity, message) in found.into_messages(args.gfx.as_deref(), args.name.as_deref()) {
        cli::report(severity.label(), format_args!("{file}: {message}"));
        if severity == Severity::Error {
            exit = Exit::BadInput;
        }
    }
    Ok(exit)
}

/// The walk through one file's bundles.
struct Scan<'a> {
    args: &'a Args,
    file: &'a str,
    listing: &'a mut dyn Listing,
    found: Found,
}

impl Scan<'_> {
    fn bundle(&mut self, bundle: Result<Bundle<'_>, CodeObjectError>) -> io::Result<()> {
        let origin = Origin { file: self.file, bundle: self.found.bundles };
        self.found.bundles += 1;
        match (&bundle, &self.args.gfx) {
            (Err(error), _) => self.found.add_problem("", error),
            (Ok(bundle), None) => {
                bundle.entries().try_for_each(|entry| self.entry(origin, entry))?;
            }
            (Ok(bundle), Some(isa)) => match bundle.select(isa) {
                Ok(entry) => self.entry(origin, entry)?,
                Err(CodeObjectError::EmptyBundle) => {}
                Err(CodeObjectError::WrongTarget { built_for, .. }) => {
                    self.found.bundles_for_other_gpus += 1;
                    self.found.other_targets.extend(built_for);
                }
                Err(error) => self.found.add_problem("", &error),
            },
        }
        Ok(())
    }

    fn entry(&mut self, origin: Origin<'_>, entry: Entry<'_>) -> io::Result<()> {
        match entry.metadata() {
            Ok(code) => self.code_object(origin, code),
            Err(error) => {
                self.found.add_problem(entry.id(), &error);
                Ok(())
            }
        }
    }

    fn code_object(&mut self, origin: Origin<'_>, code: &Metadata) -> io::Result<()> {
        let Args { name, targets, .. } = self.args;
        let all = code.kernels.iter().map(Kernel::new);
        let kernels: Vec<_> =
            all.filter(|kernel| name.as_ref().is_none_or(|text| kernel.is_named(text))).collect();
        self.found.has_code = true;
        if kernels.is_empty() && name.is_some() {
            return Ok(());
        }
        let totals = self.found.targets.entry(code.target.clone()).or_default();
        totals.code_objects += 1;
        totals.kernels += kernels.len();
        if *targets { Ok(()) } else { self.listing.kernels(origin, code, &kernels) }
    }
}
