//! What a file turned out to hold, and what there is to say about it besides the listing.

use std::collections::{BTreeMap, BTreeSet};

use hsa_backend::code_object::{CodeObjectError, Target};

use super::listing::Totals;

#[derive(Default)]
pub(super) struct Found {
    pub has_code: bool,
    pub targets: BTreeMap<Target, Totals>,
    pub bundles: usize,
    pub bundles_for_other_gpus: usize,
    pub other_targets: BTreeSet<Target>,
    /// Each with its count, since a library repeats one problem in all of its bundles.
    problems: BTreeMap<(Severity, String), usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    Note,
    /// Something is not listed, though the file is sound.
    Warning,
    Error,
}

impl Severity {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl Found {
    pub(super) fn add_problem(&mut self, entry: &str, error: &CodeObjectError) {
        use CodeObjectError::{Bitcode, OtherDevice, SpirV};
        let is_sound = matches!(error, Bitcode | SpirV | OtherDevice);
        let severity = if is_sound { Severity::Warning } else { Severity::Error };
        let message =
            if entry.is_empty() { error.to_string() } else { format!("{entry}: {error}") };
        *self.problems.entry((severity, message)).or_default() += 1;
    }

    pub(super) fn into_messages(
        self,
        gfx: Option<&str>,
        name: Option<&str>,
    ) -> Vec<(Severity, String)> {
        // With no code at all, whatever stood in its way is an error.
        let least = if self.has_code { Severity::Note } else { Severity::Error };
        let counted = self.problems.into_iter().map(|((severity, message), count)| match count {
            1 => (severity.max(least), message),
            _ => (severity.max(least), format!("{message} ({count} times)")),
        });
        let mut messages: Vec<_> = counted.collect();

        if let Some(isa) = gfx.filter(|_| self.bundles_for_other_gpus > 0) {
            let built_for = self.other_targets.into_iter().collect();
            let error = CodeObjectError::WrongTarget { isa: isa.into(), built_for };
            messages.push(if self.has_code {
                let share = format!("{} of {}", self.bundles_for_other_gpus, self.bundles);
                (Severity::Note, format!("in {share} bundles, {error}"))
            } else {
                (Severity::Error, error.to_string())
            });
        }
        if !self.has_code && messages.is_empty() {
            messages.push((Severity::Error, CodeObjectError::EmptyBundle.to_string()));
        }
        if let Some(text) = name.filter(|_| self.has_code && self.targets.is_empty()) {
            messages.push((Severity::Note, format!("no kernel's name contains {text:?}")));
        }
        messages
    }
}
