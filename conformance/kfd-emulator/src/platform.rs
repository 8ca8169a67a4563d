//! What the driver and its GPUs share.

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;

use aql_core::KernelObject;

use crate::config::Config;
use crate::events::Events;
use crate::recorder::Recorder;

pub(crate) struct Platform {
    pub(crate) config: &'static Config,
    pub(crate) events: Events,
    pub(crate) recorder: Option<Recorder>,
    /// The kernels that have been reported for not running, or for overrunning group memory.
    pub(crate) reported: Mutex<HashSet<KernelObject>>,
}

impl Platform {
    pub(crate) fn new(config: &'static Config) -> io::Result<Self> {
        let recorder = config.record.as_deref().map(Recorder::open).transpose()?;
        Ok(Self { config, events: Events::default(), recorder, reported: Mutex::default() })
    }
}
