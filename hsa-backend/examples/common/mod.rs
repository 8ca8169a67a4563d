//! Every example runs on the mock, or on GPU 0 if its argument is `rocm`.

use std::time::Duration;

use hsa_backend::mock::Mock;
use hsa_backend::{Agent, rocm};

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn wants_rocm() -> Result<bool> {
    match std::env::args().nth(1).as_deref() {
        None | Some("mock") => Ok(false),
        Some("rocm") => Ok(true),
        Some(other) => Err(format!("unknown agent {other:?}: give mock or rocm").into()),
    }
}

/// The agent that the command line names. A mock is first shown to `prepare`.
pub(crate) fn open_agent(prepare: impl FnOnce(&Mock)) -> Result<Agent> {
    if wants_rocm()? {
        return Ok(rocm::open(0).map_err(|why| why.to_string())?);
    }
    let mock = Mock::new();
    prepare(&mock);
    Ok(mock.agent())
}
