//! What the driver and its GPUs share.

use std::io;

use crate::config::Config;
use crate::events::Events;
use crate::recorder::Recorder;

pub(crate) struct Platform {
    pub(crate) config: &'static Config,
    pub(crate) events: Events,
    pub(crate) recorder: Option<Recorder>,
}

impl Platform {
    pub(crate) fn new(config: &'static Config) -> io::Result<Self> {
        let recorder = config.record.as_deref().map(Recorder::open).transpose()?;
        Ok(Self { config, events: Events::default(), recorder })
    }
}
