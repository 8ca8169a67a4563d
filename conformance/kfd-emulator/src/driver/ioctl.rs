//! The answer to each ioctl.

use std::os::fd::IntoRawFd;
use std::time::Duration;

use rustix::io::Errno;

use super::Driver;
use crate::clock::{NANOSECONDS_PER_SECOND, gpu_time_at, system_time};
use crate::config::ErrorRoute;
use crate::events::{EventId, WaitFor, WaitOutcome};
use crate::gpu::QueueId;
use crate::host::Caller;
use crate::model::GpuIndex;
use crate::{abi, allocation};

type Outcome = Result<(), Errno>;

impl Driver {
    /// Never fails with `EINTR` or `EAGAIN`, which libhsakmt would retry for ever.
    pub(crate) fn ioctl(&'static self, number: u8, caller: &Caller) -> Outcome {
        let exceptions = self.config.error_route == ErrorRoute::Exception;
        match number {
            abi::GET_VERSION => caller.with_argument(|version| {
                // 1.13 brought exception reports, 1.14 event ages, 1.15 virtual memory, and 1.16
                // contiguous memory.
                *version = abi::Version { major: 1, minor: if exceptions { 16 } else { 11 } };
                Ok(())
            }),
            abi::CREATE_QUEUE => caller.with_argument(|request| self.create_queue(request)),
            abi::UPDATE_QUEUE => caller.with_argument(|request: &mut abi::UpdateQueue| {
                let id = QueueId(request.queue_id);
                let active = request.percentage != 0 && request.ring != 0;
                let mut machine = self.machine();
                machine.gpus.get_mut(id.gpu().0).ok_or(Errno::INVAL)?.set_active(id, active)
            }),
            abi::DESTROY_QUEUE => caller.with_argument(|&mut id: &mut u32| {
                let id = QueueId(id);
                self.machine().gpus.get_mut(id.gpu().0).ok_or(Errno::INVAL)?.destroy_queue(id)
            }),

            abi::CREATE_EVENT => caller.with_argument(|request: &mut abi::CreateEvent| {
                let EventId(id) = self.platform.events.create(request)?;
                request.event_id = id;
                request.slot = id;
                request.trigger_data = id;
                // A runtime that has no GPU to allocate the mailboxes on maps them from here.
                request.page = allocation::EVENT_PAGE_OFFSET;
                Ok(())
            }),
            abi::DESTROY_EVENT => {
                caller.with_argument(|&mut id| self.platform.events.destroy(EventId(id)))
            }
            abi::RESET_EVENT => {
                caller.with_argument(|&mut id| self.platform.events.reset(EventId(id)))
            }
            abi::SET_EVENT => caller.with_argument(|&mut id| {
                self.wake_engine();
                self.platform.events.set(EventId(id))
            }),
            abi::WAIT_EVENTS => caller.with_argument(|request| self.wait_events(caller, request)),

            abi::ALLOC_MEMORY => caller.with_argument(|request: &mut abi::AllocMemory| {
                let owner = self.config.gpu_with_id(request.gpu_id)?;
                self.machine().allocations.allocate(&self.file, caller, owner, request)
            }),
            abi::FREE_MEMORY => caller.with_argument(|&mut handle| self.free_memory(handle)),
            abi::MAP_MEMORY | abi::UNMAP_MEMORY => {
                caller.with_argument(|request: &mut abi::MapMemory| {
                    let gpus = self.listed_gpus(caller, request)?;
                    let mut machine = self.machine();
                    let allocation = machine.allocations.get(request.handle)?;
                    for gpu in gpus {
                        match number {
                            abi::MAP_MEMORY => machine.gpus[gpu.0].map(&allocation),
                            _ => machine.gpus[gpu.0].unmap(&allocation),
                        }
                    }
                    request.succeeded = request.count;
                    Ok(())
                })
            }
            abi::EXPORT_DMABUF => caller.with_argument(|request: &mut abi::ExportDmabuf| {
                request.fd = self.export_dma_buf(request.handle)?.into_raw_fd();
                Ok(())
            }),
            abi::GET_DMABUF_INFO => caller.with_argument(|request: &mut abi::DmabufInfo| {
                let allocation = self.allocation_in(caller.descriptor(request.fd)?)?;
                request.size = allocation.size();
                request.metadata_bytes = 0;
                request.gpu_id = allocation.owner.id();
                request.flags = allocation.flags.bits();
                Ok(())
            }),
            abi::IMPORT_DMABUF => caller.with_argument(|request: &mut abi::ImportDmabuf| {
                let original = self.allocation_in(caller.descriptor(request.fd)?)?;
                let end = request.address.checked_add(original.size()).ok_or(Errno::INVAL)?;
                let alias = original.alias(&self.file, 0, request.address..end, original.flags)?;
                request.handle = self.machine().allocations.insert(alias);
                Ok(())
            }),
            abi::AVAILABLE_MEMORY => caller.with_argument(|request: &mut abi::AvailableMemory| {
                let gpu = self.config.gpu_with_id(request.gpu_id)?;
                request.bytes = self.machine().allocations.free_vram(gpu);
                Ok(())
            }),
            abi::GET_PROCESS_APERTURES => {
                caller.with_argument(|request| self.apertures(caller, request))
            }
            abi::SET_XNACK_MODE => caller.with_argument(|mode: &mut i32| {
                let mut machine = self.machine();
                match *mode {
                    ..0 => *mode = machine.xnack.into(),
                    _ => machine.xnack = *mode != 0,
                }
                Ok(())
            }),

            abi::GET_CLOCK_COUNTERS => caller.with_argument(|counters| {
                let system = system_time();
                *counters = abi::ClockCounters {
                    gpu: gpu_time_at(system),
                    cpu: system,
                    system,
                    system_frequency: NANOSECONDS_PER_SECOND,
                };
                Ok(())
            }),
            abi::GET_TILE_CONFIG => caller.with_argument(|request: &mut abi::TileConfig| {
                const VEGA_ADDRESS_CONFIG: u32 = 0x2A11_4042;
                request.table_lengths = [0; 2];
                request.address_config = VEGA_ADDRESS_CONFIG;
                Ok(())
            }),
            abi::RUNTIME_ENABLE if exceptions => {
                caller.with_argument(|request: &mut abi::RuntimeEnable| {
                    // Claiming to write core dumps stops ROCr from writing its own.
                    const CORE_DUMPS: u32 = 1 << 31;
                    request.capabilities = CORE_DUMPS;
                    Ok(())
                })
            }
            abi::LEGACY_DEBUG_TRAP if exceptions => {
                caller.with_argument(|request: &mut abi::LegacyDebugTrap| {
                    const GET_VERSION: u32 = 7;
                    if request.operation == GET_VERSION {
                        request.data = [10, 3];
                    }
                    Ok(())
                })
            }

            // The interpreter needs none of these.
            abi::SET_MEMORY_POLICY
            | abi::SET_SCRATCH_BACKING_VA
            | abi::SET_TRAP_HANDLER
            | abi::ACQUIRE_VM
            | abi::SET_CU_MASK => Ok(()),
            _ => Err(Errno::INVAL),
        }
    }

    fn create_queue(&'static self, request: &mut abi::CreateQueue) -> Outcome {
        // ROCr copies with kernels if it gets no DMA queue.
        if request.queue_type != abi::QUEUE_TYPE_AQL {
            return Err(Errno::INVAL);
        }
        let gpu = self.config.gpu_with_id(request.gpu_id)?;
        let mut machine = self.machine();
        self.start_engine()?;
        let id = machine.gpus[gpu.0].create_queue(request)?;
        request.queue_id = id.0;
        request.doorbell_offset = id.doorbell_offset();
        Ok(())
    }

    fn wait_events(&self, caller: &Caller, request: &mut abi::WaitEvents) -> Outcome {
        let timeout = match request.timeout_ms {
            u32::MAX => Duration::MAX,
            milliseconds => Duration::from_millis(milliseconds.into()),
        };
        let wait_for = if request.wait_for_all == 0 { WaitFor::Any } else { WaitFor::All };
        let mut entries = caller.read(request.entries, request.count)?;
        self.wake_engine();
        let outcome = self.platform.events.wait(&mut entries, wait_for, timeout)?;
        request.timed_out = (outcome == WaitOutcome::TimedOut).into();
        caller.write(request.entries, &entries)
    }

    fn free_memory(&self, handle: u64) -> Outcome {
        let mut machine = self.machine();
        let allocation = machine.allocations.get(handle)?;
        for gpu in &mut machine.gpus {
            gpu.unmap(&allocation);
        }
        machine.allocations.free(&self.file, handle)
    }

    fn listed_gpus(
        &self,
        caller: &Caller,
        request: &abi::MapMemory,
    ) -> Result<Vec<GpuIndex>, Errno> {
        let ids = caller.read(request.gpu_ids, request.count)?;
        ids.into_iter().map(|id| self.config.gpu_with_id(id)).collect()
    }

    fn apertures(&self, caller: &Caller, request: &mut abi::GetApertures) -> Outcome {
        let four_gib_from = |start: u64| [start, start + u64::from(u32::MAX)];
        let entry = |gpu: GpuIndex| abi::Apertures {
            group: four_gib_from(1 << 48),
            scratch: four_gib_from(1 << 49),
            global: [1 << 24, (1 << 47) - 1],
            gpu_id: gpu.id(),
            padding: 0,
        };
        let mut entries: Vec<_> = self.config.gpus().map(entry).collect();
        // A count of zero asks only how many there are.
        if request.count > 0 {
            entries.truncate(request.count as usize);
            caller.write(request.entries, &entries)?;
        }
        request.count = entries.len() as u32;
        Ok(())
    }
}
