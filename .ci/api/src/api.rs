//! A workspace's crates, and the public paths that lead to their items.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use public_api::PublicApi;
use rustdoc_types::{Id, Item, ItemEnum, ItemKind, Type};

use crate::Result;

pub struct Crate {
    pub docs: rustdoc_types::Crate,
    /// Its items as text.
    pub rendered: PublicApi,
}

impl Crate {
    /// The path at which an item is defined, which may go through private modules.
    pub fn definition(&self, id: Id) -> Option<String> {
        self.docs.paths.get(&id).map(|summary| summary.path.join("::"))
    }
}

pub struct Api {
    pub crates: Vec<Crate>,
    /// The definition to which each public path leads.
    pub paths: BTreeMap<String, String>,
}

impl Api {
    pub fn load(folder: &Path) -> Result<Self> {
        let mut crates = Vec::new();
        for entry in fs::read_dir(folder)? {
            let file = entry?.path();
            if file.extension().is_some_and(|extension| extension == "json") {
                let docs = serde_json::from_slice(&fs::read(&file)?)?;
                let builder = public_api::Builder::from_rustdoc_json(file);
                crates.push(Crate { docs, rendered: builder.omit_blanket_impls(true).build()? });
            }
        }
        if crates.is_empty() {
            return Err(format!("{} holds no rustdoc JSON", folder.display()).into());
        }
        let mut walk = Walk { crates: &crates, paths: BTreeMap::new() };
        for krate in &crates {
            let name = krate.definition(krate.docs.root).ok_or("a crate has no name")?;
            walk.visit(name, krate, krate.docs.root);
        }
        Ok(Self { paths: walk.paths, crates })
    }

    pub fn is_public(&self, definition: &str) -> bool {
        self.paths.values().any(|public| public == definition)
    }

    /// Maps every path of an item to one name: the shortest of its public paths in `release`.
    pub fn names(&self, release: &Self) -> HashMap<String, String> {
        let mut names = HashMap::new();
        for krate in &self.crates {
            // A type may appear in a signature though no public path leads to it.
            for summary in krate.docs.paths.values().filter(|summary| summary.crate_id == 0) {
                let definition = summary.path.join("::");
                if let (ItemKind::Struct | ItemKind::Enum | ItemKind::Trait, [first, .., last]) =
                    (summary.kind, summary.path.as_slice())
                {
                    names.insert(definition, format!("{first}::_::{last}"));
                }
            }
        }
        let mut aliases: HashMap<&str, Vec<&String>> = HashMap::new();
        for (path, definition) in &self.paths {
            aliases.entry(definition).or_default().push(path);
        }
        for (definition, mut paths) in aliases {
            paths.sort_by_key(|path| path.matches("::").count());
            let released = paths.iter().find(|&&path| release.paths.contains_key(path));
            let name = released.unwrap_or(&paths[0]);
            for path in paths.iter().map(|path| path.as_str()).chain([definition]) {
                names.insert(path.to_owned(), (*name).clone());
            }
        }
        names
    }
}

/// Follows modules, re-exports and type aliases, from one crate into another.
struct Walk<'a> {
    crates: &'a [Crate],
    paths: BTreeMap<String, String>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, path: String, krate: &'a Crate, id: Id) {
        let found = self.find(krate, id);
        match found.map(|(home, item)| (home, &item.inner)) {
            Some((home, ItemEnum::Module(module))) => self.visit_all(&path, home, &module.items),
            Some((home, ItemEnum::TypeAlias(alias)))
                if let Type::ResolvedPath(target) = &alias.type_
                    && target.args.is_none() =>
            {
                self.visit(path, home, target.id);
            }
            _ => _ = self.paths.insert(path, krate.definition(id).unwrap_or_default()),
        }
    }

    fn visit_all(&mut self, module: &str, krate: &'a Crate, ids: &[Id]) {
        for item in ids.iter().filter_map(|id| krate.docs.index.get(id)) {
            match (&item.inner, &item.name) {
                (ItemEnum::Use(import), _) if let Some(id) = import.id => {
                    let suffix =
                        if import.is_glob { String::new() } else { format!("::{}", import.name) };
                    self.visit(format!("{module}{suffix}"), krate, id);
                }
                (_, Some(name)) => self.visit(format!("{module}::{name}"), krate, item.id),
                _ => {}
            }
        }
    }

    /// The item that `krate` knows as `id`, in the crate that defines it.
    fn find(&self, krate: &'a Crate, id: Id) -> Option<(&'a Crate, &'a Item)> {
        if let Some(item) = krate.docs.index.get(&id) {
            return Some((krate, item));
        }
        let wanted = krate.docs.paths.get(&id)?;
        self.crates.iter().find_map(|home| {
            let (id, _) = home.docs.paths.iter().find(|(_, summary)| {
                summary.crate_id == 0 && summary.path == wanted.path && summary.kind == wanted.kind
            })?;
            Some((home, home.docs.index.get(id)?))
        })
    }
}
