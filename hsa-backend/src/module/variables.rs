//! A module's global variables.

use std::collections::HashMap;

use super::Module;
use crate::code_object::{Variable, demangle};
use crate::driver::DriverModule;
use crate::owned::Owned;
use crate::{Buffer, Error, MemoryKind};

/// `__managed__ x` is a pointer `x`, and a first value under this suffix.
const MANAGED: &str = ".managed";

/// The host memory that one code object's managed variables point to, by their symbols.
#[derive(Default)]
pub(super) struct Managed(HashMap<String, Buffer>);

impl Managed {
    pub(super) fn new(
        code: &Owned<dyn DriverModule>,
        variables: &[Variable],
    ) -> Result<Self, Error> {
        let mut managed = HashMap::new();
        for image in variables {
            let Some(symbol) = image.symbol.strip_suffix(MANAGED) else { continue };
            // SAFETY: both views are dropped before `code` can be.
            let view = |symbol, len| unsafe { borrow(code, symbol, len, ()) };
            let pointer = match view(symbol, size_of::<u64>() as u64) {
                // The agent runs no machine code.
                Err(Error::Unsupported(_)) => continue,
                other => other?,
            };
            let value = view(&image.symbol, image.size)?;
            let shared = code.agent().allocate(MemoryKind::FineGrained, value.len())?;
            shared.copy_through_host(&value)?;
            pointer.write(0, &shared.address().get().to_le_bytes())?;
            managed.insert(symbol.into(), shared);
        }
        Ok(Self(managed))
    }
}

impl Module {
    /// The global variable with this symbol or this demangled name, such as a `__device__` or
    /// `__constant__` one. The buffer keeps the module loaded. That of a `__managed__` variable is
    /// fine-grained host memory, which needs no module.
    ///
    /// If several bundles have the symbol, the first is taken.
    pub fn variable(&self, name: &str) -> Result<Buffer, Error> {
        let all = || {
            let pairs = self
                .shared
                .parts
                .iter()
                .flat_map(|part| part.variables.iter().map(move |it| (part, it)));
            pairs.filter(|(_, variable)| !variable.symbol.ends_with(MANAGED))
        };
        let readable =
            |it: &Variable| demangle::full(&it.symbol).unwrap_or_else(|| it.symbol.clone());
        let (part, variable) = (all().find(|(_, it)| it.symbol == name))
            .or_else(|| all().find(|(_, it)| readable(it) == name))
            .ok_or_else(|| Error::NoSuchVariable {
                name: name.into(),
                available: all().map(|(_, it)| readable(it)).collect(),
            })?;
        match part.managed.0.get(&variable.symbol) {
            Some(shared) => Ok(shared.clone()),
            // SAFETY: the module holds the part.
            None => unsafe { borrow(&part.driver, &variable.symbol, variable.size, self.clone()) },
        }
    }
}

/// # Safety
///
/// `code` must stay loaded until `owner` is dropped.
unsafe fn borrow(
    code: &Owned<dyn DriverModule>,
    symbol: &str,
    len: u64,
    owner: impl Send + Sync + 'static,
) -> Result<Buffer, Error> {
    let len = usize::try_from(len).unwrap_or(usize::MAX);
    // SAFETY: the memory is the code's, and the host reaches it only by copies.
    unsafe { code.agent().borrow_memory(code.variable_address(symbol)?, len, owner) }
}
