//! Choosing the pool for each kind of memory. Their order differs between versions, so flags decide.

use super::sys::{self, Api};
use crate::MemoryKind;

const KERNARG: u32 = sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
const FINE: u32 = sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
const COARSE: u32 = sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;

/// The interface version of ROCm 6.3, which brought the executable flag. Older runtimes refuse or
/// ignore it, but their libhsakmt makes all memory executable.
const FIRST_WITH_EXECUTABLE: u16 = 6;

/// Where one agent's memory comes from.
#[derive(Debug, Default)]
pub(super) struct Pools {
    /// The nearest CPU that has memory.
    pub(super) host: sys::Agent,
    /// Whether the link to that memory carries 64-bit atomics.
    pub(super) host_atomics: bool,
    pub(super) by_kind: Vec<(MemoryKind, sys::Pool)>,
    /// The flags with which executable memory is allocated.
    pub(super) executable_flags: u32,
    /// For the rings of soft queues, which take only the older form of a pool.
    pub(super) ring_region: Option<sys::Region>,
}

impl Pools {
    pub(super) fn choose(api: &Api, agent: sys::Agent, all: &[sys::Agent]) -> Self {
        let is_cpu = |agent| api.is_cpu(agent);
        let link = |pool| {
            let hops = api.get((agent, pool), sys::HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS)?;
            // There is a record for each hop, and ROCr has only ever reported one.
            (hops == 1)
                .then(|| api.get((agent, pool), sys::HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO))?
        };
        let hosts = (all.iter().copied().filter(|&cpu| is_cpu(cpu)))
            .filter_map(|cpu| Some((cpu, find(api, cpu, KERNARG | FINE)?)));
        let nearest = hosts.min_by_key(|&(cpu, pool)| {
            (cpu != agent, link(pool).map_or(u32::MAX, |link| link.distance))
        });
        let Some((host, kernarg)) = nearest else {
            return Self::default();
        };

        let interface = api.get(sys::System, sys::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR);
        let by_kind = [
            (MemoryKind::Kernarg, Some(kernarg)),
            (MemoryKind::FineGrained, find(api, host, FINE)),
            (MemoryKind::CoarseGrained, find(api, host, COARSE)),
            (MemoryKind::Device, find(api, agent, COARSE).filter(|_| !is_cpu(agent))),
            (MemoryKind::Executable, Some(kernarg)),
        ];
        // A GPU may have no link to the chosen CPU node. Its traffic then goes over its link to another.
        let mut links = all.iter().filter_map(|&cpu| link(find(api, cpu, KERNARG | FINE)?));
        Self {
            host,
            host_atomics: is_cpu(agent) || links.all(|link| link.atomics_64 != 0),
            by_kind: by_kind.into_iter().filter_map(|(kind, pool)| Some((kind, pool?))).collect(),
            executable_flags: match interface {
                Some(FIRST_WITH_EXECUTABLE..) => sys::HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG,
                _ => 0,
            },
            ring_region: api.regions(host).into_iter().find(|&region| {
                api.get(region, sys::HSA_REGION_INFO_SEGMENT)
                    == Some(sys::HSA_REGION_SEGMENT_GLOBAL)
                    && api
                        .get(region, sys::HSA_REGION_INFO_GLOBAL_FLAGS)
                        .is_some_and(|flags| flags & sys::HSA_REGION_GLOBAL_FLAG_KERNARG != 0)
            }),
        }
    }

    /// Whether `agent` has a link to this one's device memory. The host has one only with a large BAR.
    pub(super) fn is_device_memory_linked_to(&self, api: &Api, agent: sys::Agent) -> bool {
        let access = |pool| api.get((agent, pool), sys::HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS);
        self.get(MemoryKind::Device).and_then(access)
            > Some(sys::HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
    }

    pub(super) fn get(&self, kind: MemoryKind) -> Option<sys::Pool> {
        self.by_kind.iter().find(|(listed, _)| *listed == kind).map(|&(_, pool)| pool)
    }
}

/// The size of the agent's group memory.
pub(super) fn group_bytes(api: &Api, agent: sys::Agent) -> Option<usize> {
    let group = in_segment(api, agent, sys::HSA_AMD_SEGMENT_GROUP).next()?;
    api.get(group, sys::HSA_AMD_MEMORY_POOL_INFO_SIZE)
}

fn in_segment(api: &Api, agent: sys::Agent, segment: u32) -> impl Iterator<Item = sys::Pool> {
    let pools = api.pools(agent).into_iter();
    pools.filter(move |&pool| api.get(pool, sys::HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == Some(segment))
}

/// The usable pool that has the `wanted` flags and the fewest others.
fn find(api: &Api, agent: sys::Agent, wanted: u32) -> Option<sys::Pool> {
    in_segment(api, agent, sys::HSA_AMD_SEGMENT_GLOBAL)
        .filter(|&pool| {
            api.get(pool, sys::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) > Some(0)
        })
        .filter(|&pool| api.get(pool, sys::HSA_AMD_MEMORY_POOL_INFO_SIZE) > Some(0))
        .filter_map(|pool| Some((pool, api.get(pool, sys::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)?)))
        .filter(|(_, flags)| flags & wanted == wanted)
        .min_by_key(|(_, flags)| flags.count_ones())
        .map(|(pool, _)| pool)
}
