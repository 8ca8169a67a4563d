//! `aql agents`.

use std::fmt::Debug;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hsa_backend::mock::Mock;
use hsa_backend::rocm::{Runtime, Unavailable};
use hsa_backend::{AgentInfo, DeviceKind};
use serde_json::{Value, json};

use crate::cli::{self, Error, Exit, Format, Message};

/// List the mock agent and those of ROCm, with their attributes
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The HSA runtime to open, in place of the installed one
    #[arg(long, value_name = "PATH")]
    hsa_library: Option<PathBuf>,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(crate) fn open_runtime(library: Option<&Path>) -> Result<&'static Runtime, Unavailable> {
    // SAFETY: the user has named the file as an HSA runtime, to be run.
    library.map_or_else(Runtime::open, |path| unsafe { Runtime::open_at(path) })
}

/// Keeps the lines of the error apart from any line break in a path that it names.
pub(crate) fn explain(why: Unavailable) -> Message {
    match why {
        Unavailable::NoRuntime { attempts } => Message {
            text: Unavailable::NoRuntime { attempts: Vec::new() }.to_string(),
            items: attempts,
        },
        other => other.into(),
    }
}

pub(crate) fn run(args: &Args) -> Result<Exit, Error> {
    let mut agents = vec![attributes(Mock::new().agent().info(), Some("mock".into()))];
    match open_runtime(args.hsa_library.as_deref()) {
        Ok(runtime) => {
            let mut gpus = 0..;
            for agent in runtime.agents() {
                let gpu = (agent.info().device == DeviceKind::Gpu).then(|| gpus.next()).flatten();
                agents.push(attributes(agent.info(), gpu.map(|index| format!("rocm:{index}"))));
            }
            if let Err(why) = runtime.gpu(0) {
                cli::report("note", explain(why));
            }
        }
        Err(why) if args.hsa_library.is_some() => {
            return Err(Error::new(Exit::Unavailable, explain(why)));
        }
        Err(why) => cli::report("note", explain(why)),
    }

    let mut out = cli::stdout();
    match args.format {
        Format::Text => write_text(&mut out, &agents)?,
        Format::Json => {
            let objects: Vec<Value> = agents.into_iter().map(Value::from_iter).collect();
            cli::write_json_line(&mut out, &objects)?;
        }
    }
    out.flush()?;
    Ok(Exit::Success)
}

type Attributes = Vec<(&'static str, Value)>;

/// Named as in `hsa_agent_info_t`, where that has them. `selector` is what `--agent` takes.
fn attributes(info: &AgentInfo, selector: Option<String>) -> Attributes {
    fn word(value: impl Debug) -> String {
        format!("{value:?}").to_lowercase()
    }
    fn flags<T>(names: impl Iterator<Item = (&'static str, T)>) -> Value {
        names.map(|(name, _)| name.to_lowercase()).collect()
    }
    let limits = &info.limits;
    vec![
        ("name", json!(info.name)),
        ("selector", json!(selector)),
        ("product", json!(info.product)),
        ("vendor_name", json!(info.vendor)),
        ("device", json!(word(info.device))),
        ("emulated", json!(info.emulated)),
        ("isa", json!(info.isa)),
        ("runtime", json!(info.runtime)),
        ("library", json!(info.library.as_deref().map(Path::to_string_lossy))),
        ("pci_address", json!(info.pci_address)),
        ("node", json!(info.node)),
        ("version_major", json!(info.hsa_version.0)),
        ("version_minor", json!(info.hsa_version.1)),
        ("extensions", json!(info.extensions)),
        ("feature", flags(info.features.iter_names())),
        ("capabilities", flags(info.capabilities.iter_names())),
        ("machine_model", json!(word(info.machine_model))),
        ("profile", json!(word(info.profile))),
        ("default_float_rounding_mode", json!(word(info.default_rounding))),
        (
            "base_profile_default_float_rounding_modes",
            info.base_profile_roundings.iter().map(word).collect(),
        ),
        ("fast_f16_operation", json!(info.fast_f16)),
        ("compute_units", json!(info.compute_units)),
        ("waves_per_compute_unit", json!(info.waves_per_unit)),
        ("wavefront_size", json!(info.wavefront_size)),
        ("workgroup_max_dim", json!(limits.workgroup_max_dim)),
        ("workgroup_max_size", json!(limits.workgroup_max_size)),
        ("grid_max_dim", json!(limits.grid_max_dim)),
        ("grid_max_size", json!(limits.grid_max_size)),
        ("group_segment_max_size", json!(limits.group_segment_max_size)),
        ("private_segment_max_size", json!(limits.private_segment_max_size)),
        ("fbarrier_max_size", json!(info.max_fbarriers)),
        ("queues_max", json!(info.max_queues)),
        ("queue_min_size", json!(info.min_queue_size)),
        ("queue_max_size", json!(info.max_queue_size)),
        ("queue_type", json!(word(info.queue_type))),
        ("cache_size", json!(info.cache_sizes)),
        ("memory_kinds", info.memory_kinds.iter().map(ToString::to_string).collect()),
    ]
}

fn write_text(out: &mut impl Write, agents: &[Attributes]) -> io::Result<()> {
    for (index, attributes) in agents.iter().enumerate() {
        let shown = attributes.iter().map(|(key, value)| (*key, plain(value)));
        for (key, text) in shown.filter(|(key, text)| *key == "name" || !text.is_empty()) {
            let text = cli::escape(&text);
            match key {
                "name" => writeln!(out, "{}{text}", if index == 0 { "" } else { "\n" })?,
                _ => writeln!(out, "  {key:<41}  {text}")?,
            }
        }
    }
    Ok(())
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
