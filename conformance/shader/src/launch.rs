//! Sets up a wave as the kernel's descriptor asks. LLVM's `AMDGPUUsage` describes the registers.

use aql_core::{
    DeviceAddress, FenceScope, Geometry, KernelDescriptor, KernelDispatch, PacketId, Workgroup,
};
use bitfield_struct::bitfield;

use crate::execute::Resource;
use crate::instruction::Operand;
use crate::signature::Type;
use crate::table::LANES;
use crate::wave::{Mode, Wave};
use crate::{Cause, Machine, Model};

const MAX_WORKGROUP_SIZE: u64 = 1024;
const MAX_GROUP_BYTES: u32 = 64 << 10;
const MAX_PRIVATE_BYTES: u32 = 128 << 10;
/// A kernel with preloaded kernargs starts with this much code for firmware that cannot load them.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

/// What a command processor knows when it starts a kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The GPU.
    pub model: Model,
    /// The packet.
    pub packet: KernelDispatch,
    /// What the packet's kernel object points to.
    pub descriptor: KernelDescriptor,
    /// Where the kernel can read its packet. Null at first.
    pub packet_address: DeviceAddress,
    /// The packet's id. Zero at first.
    pub packet_id: PacketId,
    /// Where the kernel can read its queue's `amd_queue_t`. Null at first.
    pub queue_address: DeviceAddress,
    /// Whether the GPU's registers have error correction. A load into half of a register then clears
    /// the other half. False at first.
    pub sramecc: bool,
}

impl Launch {
    /// A launch of `packet`.
    pub fn new(model: Model, packet: KernelDispatch, descriptor: KernelDescriptor) -> Self {
        Self {
            model,
            packet,
            descriptor,
            packet_address: DeviceAddress::NULL,
            packet_id: PacketId::new(0),
            queue_address: DeviceAddress::NULL,
            sramecc: false,
        }
    }

    pub(crate) fn entry(&self) -> u64 {
        self.descriptor.entry(self.packet.kernel_object()).get()
    }
}

#[bitfield(u32)]
struct Rsrc1 {
    #[bits(6)]
    vgpr_blocks: usize,
    #[bits(6)]
    __: u32,
    float_mode: u8,
    __: bool,
    dx10_clamp: bool,
    __: bool,
    ieee: bool,
    #[bits(2)]
    __: u32,
    fp16_overflow: bool,
    #[bits(5)]
    __: u32,
}

#[bitfield(u32)]
struct Rsrc2 {
    has_private_segment: bool,
    #[bits(5)]
    user_sgprs: usize,
    __: bool,
    /// A bit for each axis.
    #[bits(3)]
    workgroup_ids: u32,
    workgroup_info: bool,
    #[bits(2)]
    last_work_item_axis: usize,
    #[bits(19)]
    __: u32,
}

/// What is the same for every wave of a dispatch.
pub(crate) struct Setup {
    pub(crate) launch: Launch,
    pub(crate) geometry: Geometry,
    start: u64,
    mode: Mode,
    user_sgprs: Vec<u32>,
}

impl Setup {
    pub(crate) fn new(launch: Launch, machine: &mut dyn Machine) -> Result<Self, Cause> {
        let Launch { model, packet, descriptor, .. } = launch;
        let geometry = (packet.geometry().ok())
            .filter(|geometry| work_items(geometry.workgroup_size()) <= MAX_WORKGROUP_SIZE)
            .ok_or(Cause::Unsupported(
                "an invalid grid, or over 1,024 work-items in a workgroup",
            ))?;
        if packet.group_segment_size() > MAX_GROUP_BYTES
            || packet.private_segment_size() > MAX_PRIVATE_BYTES
        {
            return Err(Cause::Unsupported("over 64 KiB of group or 128 KiB of private memory"));
        }
        let rsrc1 = Rsrc1(descriptor.compute_pgm_rsrc1.get());
        let mode = Mode::from_bits(rsrc1.float_mode().into())
            .with_dx10_clamp(rsrc1.dx10_clamp())
            .with_ieee(rsrc1.ieee())
            .with_fp16_overflow(rsrc1.fp16_overflow())
            .checked()?;

        let mut user_sgprs = requested_sgprs(&launch);
        let mut start = launch.entry();
        let preload = descriptor.preload();
        if model.is_cdna() && preload.length() > 0 {
            let from = packet.kernarg_address().get().wrapping_add(4 * u64::from(preload.offset()));
            let mut bytes = vec![0; 4 * usize::from(preload.length())];
            (machine.read(DeviceAddress::new(from), &mut bytes, FenceScope::None))
                .map_err(Cause::Memory)?;
            user_sgprs.extend(bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
            start = start.wrapping_add(PRELOAD_PROLOGUE_BYTES);
        }
        Ok(Self { launch, geometry, start, mode, user_sgprs })
    }

    pub(crate) fn new_wave(&self) -> Wave {
        let descriptor = &self.launch.descriptor;
        let blocks = Rsrc1(descriptor.compute_pgm_rsrc1.get()).vgpr_blocks() + 1;
        let first_accumulator = 4 * (descriptor.compute_pgm_rsrc3.get() as usize % 64 + 1);
        Wave::new(blocks * if self.launch.model.is_cdna() { 8 } else { 4 }, first_accumulator)
    }

    /// Makes `wave` the `number`th of a workgroup.
    pub(crate) fn start(
        &self,
        wave: &mut Wave,
        place: Workgroup,
        number: usize,
    ) -> Result<(), Cause> {
        let model = self.launch.model;
        let rsrc2 = Rsrc2(self.launch.descriptor.compute_pgm_rsrc2.get());
        let items = work_items(place.size()) as usize;
        wave.restart(self.start, self.mode);

        let ids = (0..3).filter(|axis| rsrc2.workgroup_ids() >> axis & 1 == 1);
        let info = u32::from(number == 0) << 31 | items.div_ceil(LANES) as u32;
        // Each wave has private memory of its own, so its offset into scratch is 0.
        let has_scratch_offset = rsrc2.has_private_segment() && model != Model::Gfx942;
        let system = (ids.map(|axis| place.id()[axis]))
            .chain(rsrc2.workgroup_info().then_some(info))
            .chain(has_scratch_offset.then_some(0));
        let (user_sgprs, system_sgprs) = wave.sgprs.split_at_mut(rsrc2.user_sgprs());
        user_sgprs.iter_mut().zip(&self.user_sgprs).for_each(|(to, &value)| *to = value);
        system_sgprs.iter_mut().zip(system).for_each(|(to, value)| *to = value);

        let lanes = LANES.min(items - number * LANES);
        wave.set_scalar(Operand::EXEC, Type::B64, u64::MAX >> (LANES - lanes))?;
        let axes = 1 + rsrc2.last_work_item_axis().min(2);
        let registers = wave.vgprs(Operand::Vector(0), 3)?;
        let mut id = local_id(place, number * LANES);
        #[expect(clippy::needless_range_loop, reason = "the lane is the second index")]
        for lane in 0..lanes {
            if model.is_cdna() {
                registers[0][lane] = (0..axes).map(|axis| id[axis] << (10 * axis)).sum();
            } else {
                (0..axes).for_each(|axis| registers[axis][lane] = id[axis]);
            }
            id[0] += 1;
            if id[0] == u32::from(place.size()[0]) {
                id = local_id(place, number * LANES + lane + 1);
            }
        }
        Ok(())
    }
}

pub(crate) fn work_items(size: [u16; 3]) -> u64 {
    size.into_iter().map(u64::from).product()
}

/// The id within its workgroup of the `number`th work-item.
pub(crate) fn local_id(place: Workgroup, number: usize) -> [u32; 3] {
    let [width, height, _] = place.size().map(u32::from);
    let number = number as u32;
    [number % width, number / width % height, number / width / height]
}

fn requested_sgprs(launch: &Launch) -> Vec<u32> {
    let wanted = launch.descriptor.properties();
    let private =
        Resource::new().with_is_swizzled(true).with_adds_lane_to_index(true).with_records(u32::MAX);
    let private_size = launch.packet.private_segment_size().next_multiple_of(4);
    let values: [(bool, u128, usize); 7] = [
        (wanted.private_segment_buffer(), private.into_bits(), 4),
        (wanted.dispatch_ptr(), launch.packet_address.get().into(), 2),
        (wanted.queue_ptr(), launch.queue_address.get().into(), 2),
        (wanted.kernarg_segment_ptr(), launch.packet.kernarg_address().get().into(), 2),
        (wanted.dispatch_id(), launch.packet_id.get().into(), 2),
        (wanted.flat_scratch_init(), 0, 2),
        (wanted.private_segment_size(), private_size.into(), 1),
    ];
    (values.into_iter().filter(|&(is_wanted, ..)| is_wanted))
        .flat_map(|(_, value, dwords)| (0..dwords).map(move |n| (value >> (32 * n)) as u32))
        .collect()
}
