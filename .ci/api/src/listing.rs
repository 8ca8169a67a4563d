//! What a program can rely on, as lines of text that two versions can be compared by.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rustdoc_types::{Attribute, GenericBound, Id, Item, ItemEnum, StructKind, Trait, VariantKind};

use crate::api::{Api, Crate};

/// Auto traits that stable Rust cannot name.
const UNSTABLE: [&str; 2] = ["::Freeze for ", "::UnsafeUnpin for "];

#[derive(Default)]
pub struct Listing {
    /// Paths, signatures and trait implementations. These may only grow.
    pub offered: BTreeSet<String>,
    /// What a program must name in full: the variants of an enum that it matches, the fields of a
    /// struct that it builds, and the items of a trait that it implements. These may not grow.
    pub exhaustive: BTreeMap<String, BTreeSet<String>>,
}

impl Listing {
    /// Lists `api`, with `names` in place of its paths.
    pub fn new(api: &Api, names: &HashMap<String, String>) -> Self {
        let mut listing = Self::default();
        for path in api.paths.keys() {
            listing.offered.insert(format!("{path} names {}", names[path]));
        }
        for krate in &api.crates {
            let lines: HashMap<Id, String> =
                krate.rendered.items().map(|item| (item.id(), item.to_string())).collect();
            for rendered in krate.rendered.items() {
                let Some(item) = krate.docs.index.get(&rendered.id()) else { continue };
                let parent = rendered.parent_id().and_then(|id| krate.docs.index.get(&id));
                let parent = parent.and_then(|parent| Some((parent, lines.get(&parent.id)?)));
                for line in offered(item, rendered.to_string(), parent) {
                    listing.offered.insert(rename(&line, names));
                }
                if let Some(members) = members(api, krate, item)
                    && let Some(definition) = krate.definition(item.id)
                {
                    listing.exhaustive.insert(rename(&definition, names), members);
                }
            }
        }
        listing
    }
}

/// What `item`, which renders as `line`, lets a program do.
fn offered(item: &Item, line: String, parent: Option<(&Item, &String)>) -> Vec<String> {
    // `exhaustive` covers this attribute, and lets it be taken away.
    let mut line = line.replace("#[non_exhaustive] ", "");
    if let Some((Item { inner: ItemEnum::Impl(block), .. }, header)) = parent {
        // A trait settles the signatures of its methods, but not its associated types.
        if block.trait_.is_some() && !matches!(item.inner, ItemEnum::AssocType { .. }) {
            return Vec::new();
        }
        // The bounds of a block are bounds of all that is in it.
        if header.starts_with("impl<") {
            line = format!("{line}, in {header}");
        }
    }
    match &item.inner {
        // The paths cover these.
        ItemEnum::Module(_) | ItemEnum::Use(_) => Vec::new(),
        ItemEnum::Impl(block) if block.trait_.is_none() || block.is_negative => Vec::new(),
        ItemEnum::Impl(_) if UNSTABLE.iter().any(|name| line.contains(name)) => Vec::new(),
        // With no generics, a `where` clause is a derive macro's check of private fields.
        ItemEnum::Impl(block) if block.generics.params.is_empty() => {
            line.split(" where ").take(1).map(str::to_owned).collect()
        }
        // Each public field has a line of its own.
        ItemEnum::Struct(_) if line.ends_with("_)") => {
            line.rsplit_once('(').map(|(head, _)| head.to_owned()).into_iter().collect()
        }
        ItemEnum::Function(function) if function.header.is_const => {
            vec![line.replacen("const ", "", 1), line]
        }
        ItemEnum::Trait(it) if it.is_dyn_compatible => vec![format!("{line}, as dyn"), line],
        _ => vec![line],
    }
}

/// The members of `item`, if a program may have to name them all.
fn members(api: &Api, krate: &Crate, item: &Item) -> Option<BTreeSet<String>> {
    if item.attrs.contains(&Attribute::NonExhaustive) {
        return None;
    }
    let all_public = |fields: &[Option<Id>]| fields.iter().copied().collect::<Option<Vec<_>>>();
    let ids = match &item.inner {
        ItemEnum::Enum(it) if !it.has_stripped_variants => it.variants.clone(),
        ItemEnum::Struct(it) => match &it.kind {
            StructKind::Unit => Vec::new(),
            StructKind::Tuple(fields) => all_public(fields)?,
            StructKind::Plain { fields, has_stripped_fields: false } => fields.clone(),
            StructKind::Plain { .. } => return None,
        },
        ItemEnum::Variant(it) => match &it.kind {
            VariantKind::Plain => Vec::new(),
            VariantKind::Tuple(fields) => all_public(fields)?,
            VariantKind::Struct { fields, has_stripped_fields: false } => fields.clone(),
            VariantKind::Struct { .. } => return None,
        },
        ItemEnum::Trait(it) if !is_sealed(api, krate, it) => it.items.clone(),
        _ => return None,
    };
    let members = ids.iter().filter_map(|id| krate.docs.index.get(id));
    members.filter(|member| !has_default(member)).map(|member| member.name.clone()).collect()
}

fn has_default(member: &Item) -> bool {
    match &member.inner {
        ItemEnum::Function(function) => function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_some(),
        _ => false,
    }
}

/// Whether a private supertrait keeps other crates from implementing the trait.
fn is_sealed(api: &Api, krate: &Crate, it: &Trait) -> bool {
    it.bounds.iter().any(|bound| {
        let GenericBound::TraitBound { trait_, .. } = bound else { return false };
        let summary = krate.docs.paths.get(&trait_.id);
        summary.is_none_or(|it| it.crate_id == 0 && !api.is_public(&it.path.join("::")))
    })
}

/// Replaces the longest known start of each path in `line` with its name.
fn rename(line: &str, names: &HashMap<String, String>) -> String {
    let ends_path = |c: char| !(c.is_alphanumeric() || c == '_' || c == ':');
    let rename_start = |piece: &str| {
        let ends = piece.rmatch_indices(|c| c == ':' || ends_path(c)).map(|(end, _)| end);
        let mut splits = [piece.len()].into_iter().chain(ends).map(|end| piece.split_at(end));
        let renamed = splits.find_map(|(start, rest)| Some(format!("{}{rest}", names.get(start)?)));
        renamed.unwrap_or_else(|| piece.to_owned())
    };
    line.split_inclusive(ends_path).map(rename_start).collect()
}
