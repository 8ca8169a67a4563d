//! All that one agent can run of a file.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Bundles, CodeObject, CodeObjectError, Entry, Metadata};

pub(crate) struct Selection {
    /// The best code object of each bundle that has one. There is at least one.
    pub code: Vec<CodeObject>,
    /// What the other bundles hold, to explain why a kernel is missing.
    pub left_out: Vec<Arc<Metadata>>,
}

impl Selection {
    pub(crate) fn new(
        file: &[u8],
        isa: &str,
        generic_isas: &[String],
    ) -> Result<Self, CodeObjectError> {
        let mut selection = Self { code: Vec::new(), left_out: Vec::new() };
        let mut other_targets = Vec::new();
        for bundle in Bundles::new(file)? {
            let bundle = bundle?;
            match bundle.select_for(isa, generic_isas) {
                Ok(entry) => selection.code.push(entry.to_code_object()?),
                Err(CodeObjectError::EmptyBundle) => {}
                Err(CodeObjectError::WrongTarget { built_for, .. }) => {
                    other_targets.extend(built_for);
                    selection.left_out.extend(bundle.entries().filter_map(Entry::shared_metadata));
                }
                Err(error) => return Err(error),
            }
        }
        if selection.code.is_empty() {
            return Err(CodeObjectError::nothing_for(isa, other_targets));
        }
        // Each offload binary is a bundle of its own, so one kernel may come for two targets.
        selection.code.sort_by_key(|code| Reverse(code.target().specificity()));
        Ok(selection)
    }
}
