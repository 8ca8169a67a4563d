//! The names that compilers and runtimes give to a target.

/// A target's name in its parts. It is a bare processor, or one with a triple and features.
///
/// ```
/// use aql_core::TargetId;
///
/// for name in [
///     "gfx950:xnack-",
///     "amdgcn-amd-amdhsa--gfx950:xnack-",
///     "amdgpu9.50-amd-amdhsa-unknown-gfx950:xnack-",
/// ] {
///     let id = TargetId::new(name);
///     assert_eq!(id.processor(), "gfx950");
///     assert!(id.features().eq(["xnack-"]));
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetId<'a> {
    processor: &'a str,
    features: &'a str,
}

impl<'a> TargetId<'a> {
    /// Splits `name`. It does not check that the parts are known ones.
    pub fn new(name: &'a str) -> Self {
        let target = match name.split_once("-amd-amdhsa-") {
            // Old offload bundles leave out the triple's last part, the environment.
            Some((_, rest)) if rest.starts_with("gfx") => rest,
            Some((_, rest)) => rest.split_once('-').map_or(rest, |(_environment, target)| target),
            None => name,
        };
        let (processor, features) = target.split_once(':').unwrap_or((target, ""));
        Self { processor, features }
    }

    /// The processor, such as `gfx90a` or `gfx11-generic`.
    pub const fn processor(&self) -> &'a str {
        self.processor
    }

    /// The features that the name fixes, each with its `+` or `-`.
    pub fn features(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.features.split_terminator(':')
    }
}
