//! Which of the logged launches an incident may be about.

use std::sync::Arc;

use aql_core::GfxTarget;

use super::address;
use super::evidence::{Evidence, Indices};
use super::launches::Launch;
use crate::demangle::demangle;

pub(super) struct Suspects<'a> {
    /// The latest first.
    pub(super) launches: Vec<&'a Launch>,
    /// The kernel as the log spells it, if only one comes into question.
    pub(super) kernel: Option<&'a str>,
}

impl<'a> Suspects<'a> {
    /// Narrows `latest` down by each thing that is known.
    pub(super) fn new(
        latest: &'a [Arc<Launch>],
        evidence: &'a Evidence,
        gfx: Option<GfxTarget>,
    ) -> Self {
        let mut launches: Vec<&Launch> = latest.iter().map(Arc::as_ref).collect();
        let may_be = |known: Option<u64>, logged: Option<u64>| {
            known.is_none() || logged.is_none() || known == logged
        };
        launches.retain(|launch| may_be(evidence.ring, launch.ring()));

        if let Some(dumped) =
            evidence.packet.as_ref().filter(|packet| packet.kernel_object().is_some())
        {
            launches.retain(|launch| {
                launch.packet().is_none_or(|packet| packet.is_same_launch(dumped))
            });
            // Kernargs are reused, but not while a packet that has them is pending.
            let exact = launches.iter().find(|launch| launch.packet().is_some()).copied();
            launches = exact.map_or(launches, |launch| vec![launch]);
        }
        if let Some(name) = evidence.kernel.as_deref().map(name_key) {
            launches
                .retain(|launch| launch.kernel.as_deref().is_none_or(|own| name_key(own) == name));
        }
        if let Some(Indices { read, .. }) = evidence.indices {
            prefer(&mut launches, |launch| launch.indices().is_some_and(|own| own.write == read));
        }
        // The read index can pass a kernel that still runs. HIP's barrier bit stops it at the next.
        prefer(&mut launches, |launch| retired_since(launch, latest) <= 1);
        if let Some(address) = evidence.fault_address() {
            let distance = |launch: &Launch| {
                Some(address::nearest_argument(address, &launch.arguments)?.distance)
            };
            let least = launches.iter().filter_map(|launch| distance(launch)).min();
            if least.is_some_and(|least| least <= address::NEAR) {
                launches.retain(|launch| distance(launch) == least || launch.may_hide_pointers);
            }
        }
        prefer(&mut launches, |launch| {
            let errors = launch.packet().map(|packet| packet.errors(gfx, evidence.status));
            errors.is_some_and(|errors| errors.iter().any(|error| error.status == evidence.status))
        });
        prefer(&mut launches, |launch| retired_since(launch, latest) == 0);
        prefer(&mut launches, |launch| !launch.is_built_in());

        let first = launches.first().and_then(|launch| launch.kernel.as_deref());
        let only =
            first.filter(|_| launches.iter().all(|launch| launch.kernel.as_deref() == first));
        Self { kernel: evidence.kernel.as_deref().or(only), launches }
    }

    /// The different kernels among them, demangled, the latest first.
    pub(super) fn kernels(&self) -> Vec<String> {
        let mut names = Vec::new();
        for name in self.launches.iter().filter_map(|launch| launch.kernel.as_deref()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names.into_iter().map(demangle).collect()
    }
}

/// Keeps the launches that `fit`, unless none does.
fn prefer(launches: &mut Vec<&Launch>, fit: impl Fn(&Launch) -> bool) {
    if launches.iter().any(|launch| fit(launch)) {
        launches.retain(|launch| fit(launch));
    }
}

/// How far its queue's read index was past it at the queue's last launch, or 0 if that is not known.
fn retired_since(launch: &Launch, latest: &[Arc<Launch>]) -> u64 {
    let last =
        latest.iter().find(|last| last.ring() == launch.ring()).and_then(|last| last.indices());
    launch.indices().zip(last).map_or(0, |(own, last)| last.read.saturating_sub(own.write))
}

/// What the spellings of one kernel's name have in common. HIP logs some names demangled, and
/// demanglers differ in where they put spaces.
pub(super) fn name_key(name: &str) -> String {
    demangle(name).split_whitespace().collect()
}
