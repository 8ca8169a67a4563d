//! Signals, memory and kernels.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use aql_core::{AmdSignal, DeviceAddress, KernelObject, SignalHandle, SignalKind};
use aql_kernels::Kernel;
use aql_window::{KERNEL_STRIDE, Signal};
use hsa_backend::Error;
use hsa_backend::code_object::KernelInfo;
use hsa_backend::driver::{DriverMemory, DriverModule, DriverSignal};
use zerocopy::IntoBytes;

use super::session::{Block, Session};

#[derive(Debug)]
pub(super) struct WindowSignal(Block);

impl WindowSignal {
    pub(super) fn new(session: &Arc<Session>, initial: i64) -> Result<Self, Error> {
        let signal = Self(Block::new(session, size_of::<Signal>() as u64, 64)?);
        signal.shared().kind.set(&SignalKind::USER.get().into());
        signal.store(initial);
        Ok(signal)
    }

    fn shared(&self) -> &Signal {
        &self.0.view()[0]
    }
}

impl DriverSignal for WindowSignal {
    fn handle(&self) -> SignalHandle {
        SignalHandle::new(self.0.address().get())
    }

    fn load(&self) -> i64 {
        self.shared().load()
    }

    fn store(&self, value: i64) {
        self.shared().store(value);
    }

    fn add(&self, delta: i64) {
        self.shared().add(delta);
    }

    fn compare_exchange(&self, current: i64, new: i64) -> i64 {
        self.shared().compare_exchange(current, new)
    }

    fn amd_signal(&self) -> Option<AmdSignal> {
        let shared = self.shared();
        let mut copy = AmdSignal::new(self.load());
        copy.kind = shared.kind.get();
        copy.as_mut_bytes()[16..].copy_from_slice(&shared.rest.get());
        Some(copy)
    }
}

/// Memory of any kind: the window has only one.
#[derive(Debug)]
pub(super) struct WindowMemory {
    block: Block,
    len: usize,
}

impl WindowMemory {
    pub(super) fn new(session: &Arc<Session>, len: usize) -> Result<Self, Error> {
        Ok(Self { block: Block::new(session, len as u64, 256)?, len })
    }
}

impl DriverMemory for WindowMemory {
    fn address(&self) -> DeviceAddress {
        self.block.address()
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        self.block.view().get(..self.len / 4)
    }
}

/// No code crosses the window. The agent has the suite's kernels already, and knows them by number.
#[derive(Debug)]
pub(super) struct Twins;

impl DriverModule for Twins {
    fn kernel_object(&self, kernel: &KernelInfo) -> Result<KernelObject, Error> {
        let twin = Kernel::from_name(&kernel.name).ok_or_else(|| {
            Error::Unsupported(
                format!("the kernel {:?}, which is not one of the suite's", kernel.name).into(),
            )
        })?;
        Ok(KernelObject::new(u64::from(twin.number()) * KERNEL_STRIDE))
    }
}
