//! Safe forms of the functions that only read: attributes and lists of handles.
//!
//! Agents, pools, regions and ISAs come only from the runtime, and live as long as it does.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use aql_core::Status;
use zerocopy::FromBytes;

use super::functions::Api;
use super::types::{Agent, Code, Isa, PointerInfo, Pool, Region, Visitor};
use super::values::{
    Attribute, HSA_AGENT_INFO_DEVICE, HSA_AGENT_INFO_FAST_F16_OPERATION, HSA_DEVICE_TYPE_CPU,
    HSA_EXT_POINTER_TYPE_UNKNOWN, HSA_STATUS_SUCCESS, System,
};
use crate::Error;

/// Turns a status into a result. `operation` is called only on failure.
pub(in crate::rocm) fn check<T>(code: Code, operation: impl FnOnce() -> T) -> Result<(), Error>
where
    T: Into<Cow<'static, str>>,
{
    match code {
        HSA_STATUS_SUCCESS => Ok(()),
        _ => Err(Error::Runtime { operation: operation().into(), status: Status::new(code) }),
    }
}

/// Something that has attributes.
pub(in crate::rocm) trait Owner {
    /// # Safety
    ///
    /// `value` must have room for the attribute.
    unsafe fn get(self, api: &Api, attribute: u32, value: *mut c_void) -> Code;
}

macro_rules! owners {
    ($($type:ty: $this:pat => $function:ident($($handle:ident),*);)*) => {$(
        impl Owner for $type {
            unsafe fn get(self, api: &Api, attribute: u32, value: *mut c_void) -> Code {
                let $this = self;
                // SAFETY: the handles are the runtime's own, and the caller provides the space.
                unsafe { (api.$function)($($handle,)* attribute, value) }
            }
        }
    )*};
}

owners! {
    System: System => hsa_system_get_info();
    Agent: agent => hsa_agent_get_info(agent);
    Isa: isa => hsa_isa_get_info_alt(isa);
    Region: region => hsa_region_get_info(region);
    Pool: pool => hsa_amd_memory_pool_get_info(pool);
    (Agent, Pool): (agent, pool) => hsa_amd_agent_memory_pool_get_info(agent, pool);
}

/// Larger than any attribute, so that a mistaken width cannot overwrite anything.
#[repr(align(8))]
struct ValueBuffer([u8; 256]);

impl Api {
    /// The value of an attribute, or `None` if this runtime or this owner lacks it.
    pub(in crate::rocm) fn get<O: Owner, T: FromBytes>(
        &self,
        owner: O,
        attribute: Attribute<O, T>,
    ) -> Option<T> {
        const UNTOUCHED: u8 = 0xA5;
        let mut buffer = ValueBuffer([UNTOUCHED; _]);
        buffer.0[..size_of::<T>()].fill(0);
        // SAFETY: every `Attribute` is smaller than the buffer.
        let code = unsafe { owner.get(self, attribute.number, buffer.0.as_mut_ptr().cast()) };
        let (value, rest) = T::read_from_prefix(&buffer.0).ok()?;
        // An NPU agent writes 4 bytes for narrower attributes, even for those that it lacks.
        let slack = size_of::<u32>().saturating_sub(size_of::<T>());
        debug_assert!(
            rest.iter().skip(slack).all(|&byte| byte == UNTOUCHED),
            "attribute {:#x} is wider",
            attribute.number
        );
        (code == HSA_STATUS_SUCCESS).then_some(value)
    }

    /// Has the runtime write an agent's attribute from 0 to 24 to the start of `out`.
    pub(in crate::rocm) fn get_standard(
        &self,
        agent: Agent,
        attribute: u32,
        out: &mut [u8; 256],
    ) -> Result<(), Error> {
        if attribute > HSA_AGENT_INFO_FAST_F16_OPERATION.number {
            return Err(Error::Unsupported(format!("raw queries of attribute {attribute}").into()));
        }
        let mut buffer = ValueBuffer(*out);
        // SAFETY: the largest standard attribute has 128 bytes.
        let code = unsafe { agent.get(self, attribute, buffer.0.as_mut_ptr().cast()) };
        *out = buffer.0;
        check(code, || format!("reading attribute {attribute}"))
    }

    /// What the runtime knows of the allocation that holds `address`, and the agents that can reach it.
    pub(in crate::rocm) fn pointer_info(
        &self,
        address: usize,
    ) -> Option<(PointerInfo, Vec<Agent>)> {
        thread_local!(static AGENTS: Cell<Vec<Agent>> = const { Cell::new(Vec::new()) });
        /// The runtime calls it on the same thread, for the list that it is about to write.
        unsafe extern "C" fn allocate(bytes: usize) -> *mut c_void {
            let mut agents = vec![Agent::default(); bytes.div_ceil(size_of::<Agent>())];
            let list = agents.as_mut_ptr().cast();
            AGENTS.set(agents);
            list
        }
        let mut info = PointerInfo { size: size_of::<PointerInfo>() as u32, ..Default::default() };
        let (mut count, mut list) = (0, ptr::null_mut());
        // SAFETY: the address is only looked up, `info` states its size, and the list gets its room.
        let code = unsafe {
            let address = ptr::without_provenance(address);
            (self.hsa_amd_pointer_info)(address, &mut info, Some(allocate), &mut count, &mut list)
        };
        let mut agents = AGENTS.take();
        agents.truncate(count as usize);
        (code == HSA_STATUS_SUCCESS && info.kind != HSA_EXT_POINTER_TYPE_UNKNOWN)
            .then_some((info, agents))
    }

    pub(in crate::rocm) fn is_cpu(&self, agent: Agent) -> bool {
        self.get(agent, HSA_AGENT_INFO_DEVICE) == Some(HSA_DEVICE_TYPE_CPU)
    }

    pub(in crate::rocm) fn agents(&self) -> Vec<Agent> {
        // SAFETY: the callback and its data belong together.
        collect(|visit, data| unsafe { (self.hsa_iterate_agents)(visit, data) })
    }

    pub(in crate::rocm) fn isas(&self, agent: Agent) -> Vec<Isa> {
        // SAFETY: the agent is the runtime's own, and the callback and its data belong together.
        collect(|visit, data| unsafe { (self.hsa_agent_iterate_isas)(agent, visit, data) })
    }

    pub(in crate::rocm) fn pools(&self, agent: Agent) -> Vec<Pool> {
        // SAFETY: the agent is the runtime's own, and the callback and its data belong together.
        collect(|visit, data| unsafe {
            (self.hsa_amd_agent_iterate_memory_pools)(agent, visit, data)
        })
    }

    pub(in crate::rocm) fn regions(&self, agent: Agent) -> Vec<Region> {
        // SAFETY: the agent is the runtime's own, and the callback and its data belong together.
        collect(|visit, data| unsafe { (self.hsa_agent_iterate_regions)(agent, visit, data) })
    }
}

/// An iteration fails only before its first item, so a failure is an empty list.
fn collect<T>(iterate: impl FnOnce(Visitor<T>, *mut c_void) -> Code) -> Vec<T> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> Code {
        // SAFETY: this is the vector below, which nothing else uses during the iteration.
        unsafe { &mut *items.cast::<Vec<T>>() }.push(item);
        HSA_STATUS_SUCCESS
    }
    let mut items = Vec::new();
    iterate(push::<T>, (&raw mut items).cast());
    items
}
