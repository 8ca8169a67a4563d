//! A range of memory that the runtime knows, and which GPUs it is mapped to.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use aql_core::{DeviceAddress, Status};
use parking_lot::Mutex;

use super::device::Device;
use super::sys::{self, check};
use super::vram::Purpose;
use crate::memory::words;
use crate::{Error, MemoryKind};

/// A grant replaces the list of agents that can reach a block, so reading that list and adding to
/// it must be one step.
static GRANTS: Mutex<()> = Mutex::new(());
/// Looking for an earlier registration and making a new one must be one step too.
static REGISTRATIONS: Mutex<()> = Mutex::new(());

#[derive(Debug)]
pub(super) struct Block {
    pub(super) device: &'static Device,
    pub(super) kind: MemoryKind,
    /// Where GPUs see it.
    pub(super) address: usize,
    /// Where the host sees it, unless it is device memory.
    host_address: usize,
    pub(super) len: usize,
    origin: Origin,
    /// A copy that was given up on may yet touch it, so it is never freed.
    must_leak: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    Pool,
    Registered,
    Borrowed,
}

impl Block {
    /// It starts on a page boundary, and may hold anything.
    pub(super) fn allocate(
        device: &'static Device,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Self, Error> {
        let pool = (device.pools.get(kind))
            .ok_or_else(|| Error::Unsupported(format!("{kind} memory").into()))?;
        let flags = if kind == MemoryKind::Executable { device.pools.executable_flags } else { 0 };
        let guard = kind
            .is_on_device()
            .then(|| device.vram.lock_to_allocate(Purpose::Buffer, len as u64))
            .transpose()?;
        let mut address = ptr::null_mut();
        // SAFETY: the pool is the runtime's own, and it checks the size.
        let code =
            unsafe { (device.api.hsa_amd_memory_pool_allocate)(pool, len, flags, &mut address) };
        drop(guard);
        check(code, || format!("allocating {len} bytes of {kind} memory"))?;
        let address = address.expose_provenance();
        let block = Self::new(device, kind, [address; 2], len, Origin::Pool);
        // A host pool's block is mapped to no GPU, even if the pool says that all can reach it.
        if !kind.is_on_device() {
            block.grant(device)?;
        }
        Ok(block)
    }

    /// It is mapped to every GPU, since the runtime cannot add one later.
    ///
    /// # Safety
    ///
    /// The words must outlive the result.
    pub(super) unsafe fn register(
        device: &'static Device,
        words: NonNull<[AtomicU32]>,
    ) -> Result<Self, Error> {
        let (host, len) = (words.as_ptr().cast::<c_void>(), words.len() * size_of::<AtomicU32>());
        let registering = |why: &str| format!("registering {len} bytes at {host:?}{why}");
        let _one_at_a_time = REGISTRATIONS.lock();
        // ROCr unlocks memory by its start alone. With two lengths there it finds neither, and then
        // aborts or leaves both pinned.
        if let Some((known, _)) = device.api.pointer_info(host.addr())
            && known.kind == sys::HSA_EXT_POINTER_TYPE_LOCKED
            && known.host_address == host.addr()
            && known.bytes != len
        {
            let why = format!(" ({} bytes are registered there already)", known.bytes);
            let operation = registering(&why).into();
            return Err(Error::Runtime { operation, status: Status::INVALID_ARGUMENT });
        }
        let mut address = ptr::null_mut();
        // SAFETY: the caller keeps the memory alive, and an empty list of agents needs no array.
        let code = unsafe {
            (device.api.hsa_amd_memory_lock)(host, len, ptr::null_mut(), 0, &mut address)
        };
        check(code, || registering(""))?;
        let addresses = [address, host].map(<*mut _>::expose_provenance);
        Ok(Self::new(device, MemoryKind::CoarseGrained, addresses, len, Origin::Registered))
    }

    /// `start` may be the host's address of memory that GPUs see elsewhere.
    ///
    /// # Safety
    ///
    /// The memory must outlive the result.
    pub(super) unsafe fn borrow(
        device: &'static Device,
        start: DeviceAddress,
        len: usize,
    ) -> Result<Self, Error> {
        let refusal = |why: String| Error::Runtime {
            operation: format!("borrowing {len} bytes at {start} ({why})").into(),
            status: Status::INVALID_ALLOCATION,
        };
        let start = start.get() as usize;
        // ROCr 7 gives no GPU address for a range that is only reserved, as managed memory is.
        let known = device.api.pointer_info(start).filter(|(info, _)| info.agent_address != 0);
        let (info, _) = known.ok_or_else(|| {
            refusal(
                "the runtime knows no memory there; for host memory, use register_memory".into(),
            )
        })?;
        let offset_from = |base| start.checked_sub(base).filter(|&offset| offset < info.bytes);
        let offset = offset_from(info.agent_address).or_else(|| offset_from(info.host_address));
        let offset = offset.filter(|offset| len <= info.bytes - offset).ok_or_else(|| {
            refusal(format!("the allocation has {} bytes at {:#x}", info.bytes, info.agent_address))
        })?;

        // For mapped virtual memory the runtime names no owner or the wrong one, and no host address.
        let owner = (info.kind == sys::HSA_EXT_POINTER_TYPE_HSA).then_some(info.owner);
        let is_in_host_pool = owner.is_some_and(|owner| device.api.is_cpu(owner));
        let is_on_host = info.host_address != 0
            && (is_in_host_pool || info.kind == sys::HSA_EXT_POINTER_TYPE_LOCKED);
        if !is_in_host_pool && owner.is_some_and(|owner| owner != device.handle) {
            return Err(refusal("it is another GPU's; borrow it there, and share it".into()));
        }
        let addresses =
            [info.agent_address, info.host_address].map(|base| base.wrapping_add(offset));
        if is_on_host {
            words::check_whole(addresses[1], len)?;
        }
        let kind = if is_on_host { MemoryKind::CoarseGrained } else { MemoryKind::Device };
        let block = Self::new(device, kind, addresses, len, Origin::Borrowed);
        if is_on_host {
            block.grant(device)?;
        }
        Ok(block)
    }

    fn new(
        device: &'static Device,
        kind: MemoryKind,
        [address, host_address]: [usize; 2],
        len: usize,
        origin: Origin,
    ) -> Self {
        Self { device, kind, address, host_address, len, origin, must_leak: false.into() }
    }

    /// Maps it to `agent` as well.
    pub(super) fn grant(&self, agent: &Device) -> Result<(), Error> {
        if !agent.is_gpu() && !self.kind.is_on_device() {
            return Ok(());
        }
        let Self { device: Device { api, pools, info, .. }, kind, len, .. } = *self;
        let has_link = || pools.is_device_memory_linked_to(api, agent.handle);
        if kind.is_on_device() && !(agent.is_gpu() && has_link()) {
            let what = format!(
                "access to the device memory of node {}; share host memory instead",
                info.node
            );
            return Err(Error::Unsupported(what.into()));
        }
        if self.origin == Origin::Registered {
            return Ok(());
        }

        let _one_at_a_time = GRANTS.lock();
        let known = api.pointer_info(self.address);
        let (base, mut agents) =
            known.map_or((self.address, Vec::new()), |(it, agents)| (it.agent_address, agents));
        if agents.contains(&agent.handle) {
            return Ok(());
        }
        agents.push(agent.handle);
        // SAFETY: the list has that many agents, and the block is live.
        let code = unsafe {
            let base = ptr::without_provenance(base);
            (api.hsa_amd_agents_allow_access)(
                agents.len() as u32,
                agents.as_ptr(),
                ptr::null(),
                base,
            )
        };
        check(code, || format!("granting node {} {len} bytes of {kind} memory", agent.info.node))
    }

    /// All of it, unless it is device memory.
    #[inline]
    pub(super) fn words(&self) -> Option<&[AtomicU32]> {
        let first = ptr::with_exposed_provenance(self.host_address);
        // SAFETY: host memory is live, aligned and mapped, and atomics may change under us.
        (!self.kind.is_on_device())
            .then(|| unsafe { std::slice::from_raw_parts(first, self.len / 4) })
    }

    /// Where the host sees it. It must not be device memory.
    pub(super) fn host_pointer(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.host_address)
    }

    /// Makes sure that it is never freed.
    pub(super) fn leak(&self) {
        self.must_leak.store(true, Relaxed);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (api, pointer) = (self.device.api, self.host_pointer().cast());
        match self.origin {
            _ if *self.must_leak.get_mut() => {}
            Origin::Pool => {
                let _guard = self.kind.is_on_device().then(|| self.device.vram.lock_to_free());
                // SAFETY: the block is ours, and this is its last use.
                unsafe { (api.hsa_amd_memory_pool_free)(pointer) };
            }
            Origin::Registered => {
                // SAFETY: we locked it, and this is its last use.
                unsafe { (api.hsa_amd_memory_unlock)(pointer) };
            }
            Origin::Borrowed => {}
        }
    }
}

/// Where the host sees the host memory that GPUs see at `address`. Only registered memory has two addresses.
pub(super) fn host_address(device: &Device, address: usize) -> usize {
    let registered = device
        .api
        .pointer_info(address)
        .filter(|(it, _)| it.kind == sys::HSA_EXT_POINTER_TYPE_LOCKED);
    let offset =
        |it: &sys::PointerInfo| address.checked_sub(it.agent_address).filter(|&at| at < it.bytes);
    registered.and_then(|(it, _)| Some(it.host_address + offset(&it)?)).unwrap_or(address)
}
