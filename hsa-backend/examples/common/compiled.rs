//! For the examples whose kernels have no stand-in on the host.

use hsa_backend::mock::Mock;
use hsa_backend::{Agent, rocm};

use crate::common::{Result, wants_rocm};

/// The agent that the command line names. A mock interprets machine code.
pub(crate) fn open_agent() -> Result<Agent> {
    if wants_rocm()? {
        return Ok(rocm::open(0).map_err(|why| why.to_string())?);
    }
    Ok(Mock::builder().interpreter(aql_shader::Interpreter).build()?.agent())
}
