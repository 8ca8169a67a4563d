//! Runs the Rust twin of one of the suite's kernels.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Poll;
use std::time::{Duration, Instant};

use aql_core::{DeviceAddress, Packet, PacketId, SignalHandle, Status, Workgroups};
use aql_kernels::{Kernel, Machine, Outcome};
use aql_queue::Dispatch;

use super::device::QueueDevice;
use super::error::{DeviceError, PageFault};
use super::memory::Access;

/// A job yields after about this many work-items, so that a large grid holds up nobody else.
const ITEMS_PER_POLL: u64 = 1024;

pub(super) struct Twin {
    id: PacketId,
    launched: Instant,
    kernel: Kernel,
    dispatch: Dispatch,
    workgroups: Workgroups,
    group: Vec<u8>,
    /// It grows to hold the work-items that ask.
    private: Vec<u8>,
}

impl Twin {
    pub(super) fn new(id: PacketId, kernel: Kernel, dispatch: Dispatch) -> Self {
        Self {
            id,
            launched: Instant::now(),
            kernel,
            dispatch,
            workgroups: dispatch.geometry.workgroups(),
            group: vec![0; dispatch.group_segment_size as usize],
            private: Vec::new(),
        }
    }

    pub(super) fn run(&mut self, device: &mut QueueDevice<'_>) -> Result<Poll<()>, DeviceError> {
        let Self { kernel, dispatch, .. } = *self;
        let mut workgroups = self.workgroups.clone();
        let state = workgroups.run_some(ITEMS_PER_POLL, |workgroup| {
            match kernel.run(&mut Running { job: self, device }, &dispatch.geometry, &workgroup)? {
                Outcome::Done => {
                    device.worked = true;
                    Ok(Poll::Ready(()))
                }
                Outcome::Pending => Ok(Poll::Pending),
                Outcome::Trapped => {
                    Err(DeviceError::Refused(Status::EXCEPTION, "its kernel trapped".into()))
                }
            }
        });
        self.workgroups = workgroups;
        state
    }
}

struct Running<'a, 'device> {
    job: &'a mut Twin,
    device: &'a mut QueueDevice<'device>,
}

impl Running<'_, '_> {
    /// As on hardware, even an atomic access to coarse-grained memory stops at the cache.
    fn is_cached(&self, address: DeviceAddress) -> Result<bool, PageFault> {
        Ok(self.device.memory.table.allocation(address.get(), Access::Read)?.is_cached())
    }
}

impl Machine for Running<'_, '_> {
    type Error = PageFault;

    fn kernargs(&mut self, offset: usize, bytes: &mut [u8]) -> Result<(), PageFault> {
        let address = self.job.dispatch.kernarg_address.get().wrapping_add(offset as u64);
        // Past the cache, since HIP keeps kernargs in coarse-grained memory.
        self.device.memory.table.span(address, bytes.len(), Access::Read)?.read(bytes);
        Ok(())
    }

    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), PageFault> {
        self.device.memory.read(address.get(), bytes)
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<(), PageFault> {
        self.device.memory.write(address.get(), bytes)
    }

    fn load_acquire(&mut self, address: DeviceAddress) -> Result<u32, PageFault> {
        if self.is_cached(address)? {
            let mut bytes = [0; 4];
            return self.read(address, &mut bytes).map(|()| u32::from_le_bytes(bytes));
        }
        Ok(self.device.memory.table.u32_at(address.get(), Access::Read)?.load(Acquire))
    }

    fn store_release(&mut self, address: DeviceAddress, value: u32) -> Result<(), PageFault> {
        if self.is_cached(address)? {
            return self.write(address, &value.to_le_bytes());
        }
        self.device
            .memory
            .table
            .u32_at(address.get(), Access::Write)
            .map(|word| word.store(value, Release))
    }

    fn signal_load(&mut self, signal: SignalHandle) -> Result<i64, PageFault> {
        Ok(self.device.signal_value(signal)?.load(Acquire).cast_signed())
    }

    fn signal_add(&mut self, signal: SignalHandle, amount: i64) -> Result<(), PageFault> {
        self.device.add_to_signal(signal, amount)
    }

    fn group_memory(&mut self) -> &mut [u8] {
        &mut self.job.group
    }

    fn private_memory(&mut self, item: u32) -> &mut [u8] {
        let len = self.job.dispatch.private_segment_size as usize;
        let start = item as usize * len;
        self.job.private.resize(self.job.private.len().max(start + len), 0);
        &mut self.job.private[start..][..len]
    }

    fn packet(&self) -> Packet {
        self.job.dispatch.packet
    }

    fn packet_id(&self) -> PacketId {
        self.job.id
    }

    fn elapsed(&self) -> Duration {
        self.job.launched.elapsed()
    }
}
