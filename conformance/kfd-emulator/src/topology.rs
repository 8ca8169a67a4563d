//! The files in which the driver describes the machine.

use std::collections::BTreeMap;

use crate::config::{Bar, Config, ErrorRoute};
use crate::model::{GpuIndex, Model};

const HOST_BYTES: u64 = 8 << 30;
const FIRST_SIMD: u64 = 0x8000_1000;

/// File contents by path below the topology folder.
///
/// CPU nodes come first. With several GPUs there are two: the second has no memory and is the
/// nearest to every GPU but the first. GPUs of the MI300 class are linked to each other.
pub(crate) struct Topology(BTreeMap<String, String>);

impl Topology {
    pub(crate) fn new(config: &Config) -> Self {
        let mut topology = Self(BTreeMap::new());
        topology.0.insert("generation_id".into(), "1\n".into());
        topology.properties("system_properties".into(), &[("platform_oem", 0)]);

        let cpus = config.cpu_nodes();
        let nearest_cpu = |gpu: GpuIndex| gpu.0.min(cpus - 1);
        for cpu in 0..cpus {
            // The driver links a CPU to a GPU only if it can address all of its memory.
            let gpus =
                config.gpus().filter(|&gpu| config.bar == Bar::Large && nearest_cpu(gpu) == cpu);
            let peers: Vec<_> = (0..cpus)
                .filter(|&other| other != cpu)
                .chain(gpus.map(|gpu| cpus + gpu.0))
                .collect();
            topology.cpu(cpu, peers.len());
            for (link, &peer) in peers.iter().enumerate() {
                topology.link(config, cpu, link, peer);
            }
        }
        for gpu in config.gpus() {
            let has_fabric = |gpu: GpuIndex| config.models[gpu.0].is_mi300_class();
            let peers =
                config.gpus().filter(|&peer| peer != gpu && has_fabric(gpu) && has_fabric(peer));
            let peers: Vec<_> =
                [nearest_cpu(gpu)].into_iter().chain(peers.map(|peer| cpus + peer.0)).collect();
            topology.gpu(config, cpus + gpu.0, gpu, peers.len());
            for (link, &peer) in peers.iter().enumerate() {
                topology.link(config, cpus + gpu.0, link, peer);
            }
        }
        topology
    }

    pub(crate) fn file(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str)
    }

    /// The names in a folder, which is empty only if it does not exist.
    pub(crate) fn list(&self, folder: &str) -> Vec<&str> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut names: Vec<_> = self
            .0
            .keys()
            .filter_map(|path| path.strip_prefix(&prefix)?.split('/').next())
            .collect();
        names.dedup();
        names
    }

    fn properties(&mut self, path: String, properties: &[(&str, u64)]) {
        let text = properties.iter().map(|(name, value)| format!("{name} {value}\n")).collect();
        self.0.insert(path, text);
    }

    fn node(&mut self, node: usize, gpu_id: u32, properties: &[(&str, u64)]) {
        self.0.insert(format!("nodes/{node}/gpu_id"), format!("{gpu_id}\n"));
        self.properties(format!("nodes/{node}/properties"), properties);
    }

    fn memory_bank(&mut self, node: usize, heap_type: u64, bytes: u64) {
        self.properties(
            format!("nodes/{node}/mem_banks/0/properties"),
            &[
                ("heap_type", heap_type),
                ("size_in_bytes", bytes),
                ("flags", 0),
                ("width", 64),
                ("mem_clk_max", 1000),
            ],
        );
    }

    fn cpu(&mut self, node: usize, links: usize) {
        let properties = [
            ("cpu_cores_count", 2),
            ("mem_banks_count", 1),
            ("io_links_count", links as u64),
            ("cpu_core_id_base", 0),
            ("max_engine_clk_ccompute", 3000),
        ];
        self.node(node, 0, &properties);
        self.memory_bank(node, 0, if node == 0 { HOST_BYTES } else { 0 });
    }

    fn gpu(&mut self, config: &Config, node: usize, gpu: GpuIndex, links: usize) {
        const DOORBELL_64_BIT: u64 = 2 << 12;
        const SRAM_ECC: u64 = 1 << 26;
        const EXCEPTIONS: u64 = 1 << 29;

        let model = config.models[gpu.0];
        let wave_size = model.target.default_wave_size().into();
        let (simds_per_unit, waves_per_simd) = if wave_size == 32 { (2, 16) } else { (4, 10) };
        let capability = DOORBELL_64_BIT
            | if model.sramecc { SRAM_ECC } else { 0 }
            | if config.error_route == ErrorRoute::Exception { EXCEPTIONS } else { 0 };
        let units = u64::from(Model::COMPUTE_UNITS);
        let first_simd = FIRST_SIMD + 0x1000 * gpu.0 as u64;
        let properties = [
            ("simd_count", units * simds_per_unit),
            ("simd_per_cu", simds_per_unit),
            ("cu_per_simd_array", units),
            ("array_count", 1),
            ("simd_arrays_per_engine", 1),
            ("simd_id_base", first_simd),
            ("max_waves_per_simd", waves_per_simd),
            ("wave_front_size", wave_size),
            ("lds_size_in_kb", u64::from(model.limits().group_segment_max_size >> 10)),
            ("max_slots_scratch_cu", 32),
            ("mem_banks_count", 1),
            ("caches_count", 2),
            ("io_links_count", links as u64),
            ("gfx_target_version", model.target_version().into()),
            ("vendor_id", 0x1002),
            // A device id that libhsakmt knows would override the target version.
            ("device_id", 0xFFFF),
            ("location_id", (3 + gpu.0 as u64) << 8),
            ("drm_render_minor", gpu.render_minor().into()),
            ("num_cp_queues", 24),
            // ROCr divides by this on gfx94x. The queues are still refused, so it uses kernels.
            ("num_sdma_engines", if model.is_mi300_class() { 2 } else { 0 }),
            ("max_engine_clk_fcompute", 1500),
            ("fw_version", model.firmware_version().into()),
            ("num_xcc", 1),
            ("capability", capability),
        ];
        self.node(node, gpu.id(), &properties);
        self.memory_bank(node, if config.bar == Bar::Large { 1 } else { 2 }, config.vram_bytes);
        for (cache, kib) in [(0, 16), (1, 4096)] {
            self.properties(
                format!("nodes/{node}/caches/{cache}/properties"),
                &[
                    ("processor_id_low", first_simd),
                    ("level", cache + 1),
                    ("size", kib),
                    ("cache_line_size", 64),
                    ("type", 9),
                ],
            );
        }
    }

    fn link(&mut self, config: &Config, from: usize, link: usize, to: usize) {
        const PCIE: u64 = 2;
        const XGMI: u64 = 11;
        const ENABLED: u64 = 1;
        const NO_ATOMICS: u64 = 0b1100;

        self.properties(
            format!("nodes/{from}/io_links/{link}/properties"),
            &[
                ("type", if from.min(to) >= config.cpu_nodes() { XGMI } else { PCIE }),
                ("node_from", from as u64),
                ("node_to", to as u64),
                ("weight", 20),
                ("flags", if config.atomics { ENABLED } else { ENABLED | NO_ATOMICS }),
            ],
        );
    }
}
