//! Starting a transfer on a GPU's copy engine.

use std::ptr;

use parking_lot::Mutex;

use super::device::Device;
use super::faults;
use super::sys::{self, check};
use crate::Error;

/// The routes on which a copy has been started.
static ROUTES: Mutex<Vec<Route>> = Mutex::new(Vec::new());

#[derive(PartialEq)]
struct Route {
    to: sys::Agent,
    from: sys::Agent,
    is_small: bool,
}

/// One end of a transfer.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub address: usize,
    /// The GPU whose memory it is, or `None` for the host's.
    pub gpu: Option<sys::Agent>,
}

/// Has the engine of `device` copy `len` bytes, and then take 1 from `done`.
///
/// # Safety
///
/// Both ranges must be mapped to that GPU. They and `done` must live until that is below 1.
pub(super) unsafe fn start(
    device: &Device,
    to: End,
    from: End,
    len: usize,
    done: sys::Signal,
) -> Result<(), Error> {
    faults::check("copying")?;
    // The two agents only choose the engine. ROCr takes the source's, if that is a GPU.
    let (ours, host) = (device.handle, device.pools.host);
    let (to_agent, from_agent) = match (to.gpu, from.gpu) {
        (_, None) => (ours, host),
        (None, Some(_)) => (host, ours),
        (Some(to), Some(from)) => (if to == ours { from } else { to }, ours),
    };
    let [to, from] = [to, from].map(|end| ptr::with_exposed_provenance_mut(end.address));
    // ROCr creates a queue for the first copy on each route, and takes small copies another way.
    let route = Route { to: to_agent, from: from_agent, is_small: len < 1 << 20 };
    let is_new = !ROUTES.lock().contains(&route);
    let _guard = is_new.then(|| device.vram.lock_to_create_queue()).transpose()?;
    // SAFETY: as the caller promises. An empty list of dependencies needs no array.
    let code = unsafe {
        (device.api.hsa_amd_memory_async_copy)(
            to,
            to_agent,
            from,
            from_agent,
            len,
            0,
            ptr::null(),
            done,
        )
    };
    check(code, || format!("copying {len} bytes"))?;
    if is_new {
        ROUTES.lock().push(route);
    }
    Ok(())
}
