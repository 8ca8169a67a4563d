//! Choosing and opening the agent.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use aql_conformance::{Factory, window};
use aql_core::GfxTarget;
use aql_shader::Model;
use hsa_backend::Access;
use hsa_backend::mock::Mock;
use serde::{Deserialize, Serialize};

use super::Args;
use crate::agents::{explain, open_runtime};
use crate::cli::Message;

/// The value of `--agent`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Selector {
    Mock,
    /// A mock of this model, which runs the real kernels.
    Interpreting(GfxTarget),
    Rocm(usize),
    Window(PathBuf),
}

impl FromStr for Selector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':') {
            None if text == "mock" => Ok(Self::Mock),
            None if text == "rocm" => Ok(Self::Rocm(0)),
            Some(("mock", name)) => (name.parse().ok())
                .filter(|&target| Model::for_target(target).is_some())
                .map(Self::Interpreting)
                .ok_or("expected gfx906, gfx90a or gfx942 after mock:"),
            Some(("rocm", index)) => index
                .parse()
                .map(Self::Rocm)
                .or(Err("expected a GPU's number, from 0, after rocm:")),
            Some(("window", file)) if !file.is_empty() => Ok(Self::Window(file.into())),
            _ => Err("expected mock, mock:GFX, rocm, rocm:N or window:FILE"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mock => f.write_str("mock"),
            Self::Interpreting(target) => write!(f, "mock:{target}"),
            Self::Rocm(index) => write!(f, "rocm:{index}"),
            Self::Window(file) => write!(f, "window:{}", file.display()),
        }
    }
}

/// Opens the agent, or says why it is unavailable.
pub(super) fn open(args: &Args) -> Result<Factory, Message> {
    let mock = if args.awkward { Mock::builder().awkward(args.seed) } else { Mock::builder() };
    match &args.agent {
        Selector::Mock => Ok(Factory::mock(mock)),
        Selector::Interpreting(target) => Ok(Factory::interpreting_mock(mock.target(*target))),
        Selector::Rocm(index) => {
            let runtime = open_runtime(args.hsa_library.as_deref()).map_err(explain)?;
            let gpu = |index| runtime.gpu(index).map(Factory::from).map_err(explain);
            let own = gpu(*index)?;
            Ok(args.peer.map(gpu).transpose()?.into_iter().fold(own, Factory::with_peer))
        }
        Selector::Window(file) => {
            // Half a deadline, so that a dead agent is named as such before a wait times out.
            let timeout = (args.options(None).deadline() / 2).max(window::DEFAULT_TIMEOUT);
            Ok(window::open_with_timeout(file, timeout)?.into())
        }
    }
}

/// What a report says of the agent.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) name: String,
    pub(super) emulated: bool,
    pub(super) product: String,
    pub(super) isa: String,
    pub(super) runtime: String,
    pub(super) library: Option<String>,
    pub(super) pci_address: Option<String>,
}

/// Describes the agent, if it can be tested as `args` ask.
pub(super) fn identify(factory: &Factory, args: &Args) -> Result<Identity, Message> {
    let agent = factory.open()?;
    if args.direct {
        let queue =
            agent.queue().size(agent.info().min_queue_size).access(Access::Direct).build_raw();
        queue.map_err(|error| format!("--direct cannot be used: {error}"))?;
    }
    let info = agent.info().clone();
    Ok(Identity {
        name: info.name,
        emulated: info.emulated || args.emulated,
        product: info.product,
        isa: info.isa,
        runtime: info.runtime,
        library: info.library.map(|path| path.display().to_string()),
        pci_address: info.pci_address,
    })
}
