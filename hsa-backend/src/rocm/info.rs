//! Reading an agent's attributes.

use std::path::Path;

use aql_core::{AgentLimits, Dialect, QueueFeatures, QueueType};

use super::pools::{self, Pools};
use super::sys::{self, Api};
use crate::{AgentInfo, Capabilities, DeviceKind, MachineModel, Profile, Rounding};

/// The driver emulator puts this in its product name.
const EMULATOR: &str = "kfd-emulator";
/// `HSA_DEVICE_TYPE_AIE`, which is newer than ROCm 6.3.
const DEVICE_TYPE_NPU: u32 = 3;

/// An attribute that the agent lacks is left at zero.
pub(super) fn read(api: &Api, library: &Path, agent: sys::Agent, pools: &Pools) -> AgentInfo {
    macro_rules! get {
        ($attribute:ident) => {
            api.get(agent, sys::$attribute).unwrap_or_else(zerocopy::FromZeros::new_zeroed)
        };
    }
    let device = match get!(HSA_AGENT_INFO_DEVICE) {
        sys::HSA_DEVICE_TYPE_CPU => DeviceKind::Cpu,
        sys::HSA_DEVICE_TYPE_GPU => DeviceKind::Gpu,
        sys::HSA_DEVICE_TYPE_DSP => DeviceKind::Dsp,
        DEVICE_TYPE_NPU => DeviceKind::Npu,
        _ => DeviceKind::Other,
    };
    let is_gpu = device == DeviceKind::Gpu;
    let isa = is_gpu.then(|| api.get(get!(HSA_AGENT_INFO_ISA), sys::HSA_ISA_INFO_NAME)).flatten();
    let isa = isa.map_or_else(String::new, |name| text(&name));
    let product = text(&get!(HSA_AMD_AGENT_INFO_PRODUCT_NAME));
    let features = QueueFeatures::from_bits_retain(get!(HSA_AGENT_INFO_FEATURE));
    let extensions = get!(HSA_AGENT_INFO_EXTENSIONS);

    let mut limits = isa.parse().map_or(AgentLimits::DEFAULT, AgentLimits::for_target);
    limits.workgroup_max_dim = get!(HSA_AGENT_INFO_WORKGROUP_MAX_DIM);
    limits.workgroup_max_size = get!(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE);
    // Every GPU takes 2^32 - 1 work-items on each axis. ROCm 7 reports HIP's limits here instead,
    // which count workgroups and are in `workgroup_max_count` already.
    if !is_gpu {
        limits.grid_max_dim = get!(HSA_AGENT_INFO_GRID_MAX_DIM);
    }
    limits.grid_max_size = get!(HSA_AGENT_INFO_GRID_MAX_SIZE).into();
    limits.group_segment_max_size = pools::group_bytes(api, agent).unwrap_or(0) as u32;
    limits.kernel_dispatch = features.contains(QueueFeatures::KERNEL_DISPATCH);
    limits.agent_dispatch = features.contains(QueueFeatures::AGENT_DISPATCH);
    limits.pm4 &= is_gpu;
    limits.barrier_value &= is_gpu;
    if device == DeviceKind::Npu {
        limits.dialect = Dialect::Npu;
    }

    let mut capabilities = Capabilities::empty();
    capabilities.set(Capabilities::AMD_SEMANTICS | Capabilities::PROFILING, is_gpu);
    capabilities.set(Capabilities::QUEUE_PRIORITY | Capabilities::COMPUTE_UNIT_MASK, is_gpu);
    capabilities.set(Capabilities::HOST_ATOMICS, pools.host_atomics);
    capabilities.set(Capabilities::SOFT_QUEUES, pools.ring_region.is_some());

    AgentInfo {
        name: text(&get!(HSA_AGENT_INFO_NAME)),
        vendor: text(&get!(HSA_AGENT_INFO_VENDOR_NAME)),
        emulated: product.contains(EMULATOR),
        product,
        isa,
        device,
        runtime: runtime_name(library),
        library: Some(library.into()),
        pci_address: is_gpu
            .then(|| pci_address(get!(HSA_AMD_AGENT_INFO_DOMAIN), get!(HSA_AMD_AGENT_INFO_BDFID))),
        node: get!(HSA_AGENT_INFO_NODE),
        hsa_version: (get!(HSA_AGENT_INFO_VERSION_MAJOR), get!(HSA_AGENT_INFO_VERSION_MINOR)),
        extensions: (0..1024)
            .filter(|&n| extensions[usize::from(n / 8)] >> (n % 8) & 1 == 1)
            .collect(),
        machine_model: match get!(HSA_AGENT_INFO_MACHINE_MODEL) {
            sys::HSA_MACHINE_MODEL_SMALL => MachineModel::Small,
            _ => MachineModel::Large,
        },
        profile: match get!(HSA_AGENT_INFO_PROFILE) {
            sys::HSA_PROFILE_FULL => Profile::Full,
            _ => Profile::Base,
        },
        default_rounding: roundings(get!(HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE))
            .next()
            .unwrap_or_default(),
        base_profile_roundings: roundings(get!(
            HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES
        ))
        .collect(),
        fast_f16: get!(HSA_AGENT_INFO_FAST_F16_OPERATION) != 0,
        wavefront_size: get!(HSA_AGENT_INFO_WAVEFRONT_SIZE),
        compute_units: get!(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
        waves_per_unit: get!(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU),
        max_fbarriers: get!(HSA_AGENT_INFO_FBARRIER_MAX_SIZE),
        cache_sizes: get!(HSA_AGENT_INFO_CACHE_SIZE),
        limits,
        features,
        queue_type: QueueType::new(get!(HSA_AGENT_INFO_QUEUE_TYPE)),
        max_queues: get!(HSA_AGENT_INFO_QUEUES_MAX),
        min_queue_size: get!(HSA_AGENT_INFO_QUEUE_MIN_SIZE),
        max_queue_size: get!(HSA_AGENT_INFO_QUEUE_MAX_SIZE),
        memory_kinds: pools.by_kind.iter().map(|&(kind, _)| kind).collect(),
        capabilities,
        generic_isas: if is_gpu { generic_isas(api, agent) } else { Vec::new() },
    }
}

fn generic_isas(api: &Api, agent: sys::Agent) -> Vec<String> {
    let names = api.isas(agent).into_iter().filter_map(|isa| api.get(isa, sys::HSA_ISA_INFO_NAME));
    names.map(|name| text(&name)).filter(|name| name.contains("-generic")).collect()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().into()
}

fn roundings(mask: u32) -> impl Iterator<Item = Rounding> {
    let modes = [
        (sys::HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO, Rounding::Zero),
        (sys::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR, Rounding::Near),
    ];
    modes.into_iter().filter(move |(bit, _)| mask & bit != 0).map(|(_, mode)| mode)
}

fn pci_address(domain: u32, location: u32) -> String {
    format!(
        "{domain:04x}:{:02x}:{:02x}.{}",
        location >> 8 & 0xFF,
        location >> 3 & 0x1F,
        location & 7
    )
}

/// No attribute gives the library's version, but its file is named `libhsa-runtime64.so.1.14.0`.
fn runtime_name(library: &Path) -> String {
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    name.split_once(".so.").map_or("ROCr".into(), |(_, version)| format!("ROCr {version}"))
}
