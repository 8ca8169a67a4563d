//! Values that HSA leaves undefined, which only a fault-proof agent is sent.

use std::mem::offset_of;

use aql_core::kernarg::LaunchArgs;
use aql_core::{Geometry, Status, UnknownVendor, VendorFormat};
use aql_kernels::Kernel;
use aql_kernels::args::Lds;
use hsa_backend::Capabilities;

use crate::fixture::{
    BarrierKind, Checked, Field, Fixture, PacketKind, Step, ensure_eq, in_case, need,
};

rules! {
    "UNDEF-01" Spec MockOnly every_undefined_type ["HSA Runtime"]
        "Each of the 250 undefined packet types gives INVALID_PACKET_FORMAT";
    "UNDEF-02" Amd MockOnly every_unknown_format ["ROCr, amd_aql_queue.cpp"]
        "Each vendor format that the agent does not claim gives INVALID_PACKET_FORMAT";
    "UNDEF-03" Optional MockOnly undefined_bits ["The window protocol"]
        "A fault-proof agent survives a scope of 3, and any reserved bit, on every type of packet";
    "UNDEF-04" Optional MockOnly undefined_dispatches ["The window protocol"]
        "It survives a dispatch with a size of 0, a size on an unused axis, or too little memory for its kernel";
    "UNDEF-05" Optional MockOnly wild_addresses ["The window protocol"]
        "It survives a misaligned or unmapped address in every field that holds one";
    "UNDEF-06" Optional MockOnly wild_arguments ["The window protocol"]
        "It survives such an address in every argument of every kernel, and sizes that reach beyond the kernel's memory";
}

/// Whether a packet that the agent does not refuse must come to an end.
#[derive(Clone, Copy)]
enum Ending {
    Required,
    /// It is a barrier, which may wait for ever.
    Optional,
}

/// Checks that `step` runs or fails its queue, and that the agent goes on.
fn survives(f: &Fixture, step: &Step, ending: Ending) -> Checked {
    let bystander = (f.info().max_queues > 1).then(|| f.queue()).transpose()?;
    let queue = f.failing_queue()?;
    let behind = f.marker()?.barrier();
    queue.submit([step, &behind])?;
    let has_ended = || Ok(behind.is_done() || queue.error().is_some());
    let checked = match ending {
        Ending::Required => {
            f.until("the packet completes or fails its queue", || "neither".into(), has_ended)
        }
        Ending::Optional => f.wait_briefly(),
    };
    let checked = checked.and(queue.inactivate().map_err(Into::into));
    drop(queue);
    let other = || bystander.map_or_else(|| f.queue(), Ok)?.run(&f.marker()?);
    checked.and_then(|()| other()).map_err(|stop| stop.at(step.packet()))
}

/// As [`survives`], once `changes` are made to `step`.
fn survives_with(f: &Fixture, step: Step, changes: &[(Field, u64)], ending: Ending) -> Checked {
    f.need_fault_proof()?;
    // SAFETY: no packet can harm a fault-proof agent, or the process through it.
    let change = |step: Step, &(field, value): &(Field, u64)| unsafe { step.with(field, value) };
    let case = changes.iter().map(|(field, value)| format!("{} {value:#x}", field.name));
    let survived = survives(f, &changes.iter().fold(step, change), ending);
    in_case(case.collect::<Vec<_>>().join(" and "), survived)
}

fn every_undefined_type(f: &Fixture) -> Checked {
    f.need_fault_proof()?;
    (6..=u8::MAX).try_for_each(|code| {
        let status = f.refuses(&f.undefined_packet(code)?);
        let is_right = |status| ensure_eq("the status", status, Status::INVALID_PACKET_FORMAT);
        in_case(format_args!("type {code}"), status.and_then(is_right))
    })
}

fn every_unknown_format(f: &Fixture) -> Checked {
    f.need_fault_proof()?;
    let limits = &f.info().limits;
    let claimed = [
        limits.pm4.then_some(VendorFormat::PM4_INDIRECT_BUFFER),
        limits.barrier_value.then_some(VendorFormat::BARRIER_VALUE),
        limits.extended_dispatch.then_some(VendorFormat::EXTENDED_DISPATCH),
    ];
    let formats = (0..=u8::MAX).map(VendorFormat::new);
    formats.filter(|&format| !claimed.contains(&Some(format))).try_for_each(|format| {
        // SAFETY: the packet holds no address.
        let step = unsafe { f.step(UnknownVendor::new(format).build()) }?;
        // Another vendor's agent may have formats of its own.
        let checked = if f.has(Capabilities::AMD_SEMANTICS) {
            f.refuses_with(&step, Status::INVALID_PACKET_FORMAT)
        } else {
            survives(f, &step, Ending::Required)
        };
        in_case(format_args!("format {}", format.get()), checked)
    })
}

fn undefined_bits(f: &Fixture) -> Checked {
    const SCOPES_AND_RESERVED: [u64; 5] = [3 << 9, 3 << 11, 1 << 13, 1 << 14, 1 << 15];
    f.for_each_kind(|kind| {
        for bits in SCOPES_AND_RESERVED {
            let step = f.packet_of(kind)?;
            let header = step.get(Field::HEADER) | bits;
            survives_with(f, step, &[(Field::HEADER, header)], Ending::Required)?;
        }
        let reserved: &[(usize, usize)] = match kind {
            PacketKind::Barrier(BarrierKind::Value) => &[(3, 5), (36, 4), (40, 8), (48, 8)],
            PacketKind::Barrier(_) => &[(2, 6), (48, 8)],
            PacketKind::KernelDispatch => &[(2, 1), (3, 1), (10, 2), (48, 8)],
            PacketKind::ExtendedDispatch => &[(10, 2)],
            PacketKind::AgentDispatch => &[(4, 4), (48, 8)],
            PacketKind::Pm4 => &[(3, 1), (24, 8), (48, 8)],
        };
        reserved.iter().try_for_each(|&(offset, bytes)| {
            let change = (Field::new("reserved bytes", offset, bytes), u64::MAX);
            survives_with(f, f.packet_of(kind)?, &[change], Ending::Required)
        })
    })?;
    if f.info().limits.barrier_value {
        for condition in [4, 0x100, 1 << 31, u32::MAX.into()] {
            let step = f.packet_of(PacketKind::Barrier(BarrierKind::Value))?;
            survives_with(f, step, &[(Field::CONDITION, condition)], Ending::Optional)?;
        }
    }
    Ok(())
}

fn undefined_dispatches(f: &Fixture) -> Checked {
    f.need_fault_proof()?;
    let survives = |step, changes: &[_]| survives_with(f, step, changes, Ending::Required);
    let fill = || f.fill(&f.cells(1)?, f.grid_1d(1)?, [0; 2]);
    for (workgroup, grid) in Field::WORKGROUP.into_iter().zip(Field::GRID) {
        // With 1 dimension, y and z are unused.
        for dimensions in [1, 3].map(|count| (Field::SETUP, count)) {
            for (size, items) in [(0, 1), (1, 0), (0, 0), (2, 1), (1, 2)] {
                survives(fill()?, &[dimensions, (workgroup, size), (grid, items)])?;
            }
        }
    }
    let limits = &f.info().limits;
    for size in [0, 1, 255] {
        if limits.group_segment_max_size >= f.kernel(Kernel::Lds)?.info().group_size + 4 {
            survives(f.lds(&f.cells(1)?, 1, 1)?, &[(Field::GROUP_SIZE, size)])?;
        }
        if limits.private_segment_max_size >= f.kernel(Kernel::ScratchSmall)?.info().private_size {
            let step = f.scratch(Kernel::ScratchSmall, &f.cells(1)?, 1)?;
            survives(step, &[(Field::PRIVATE_SIZE, size)])?;
        }
    }
    Ok(())
}

/// Addresses at which the agent has nothing, or nothing that matters if `valid` is the rule's own.
fn wild_near(f: &Fixture, valid: u64) -> Vec<u64> {
    let mut addresses = vec![valid + 1, valid + 4, valid ^ 1 << 62, 1 << 63, !63, !7, !0];
    if let Ok(window) = f.window().map(|driver| driver.memory()) {
        let (start, size) = (window.base().get(), window.size() as u64);
        // The first of these leave too little room for what lies there.
        addresses.extend([16, 8, 4, 0].map(|left| start + size - left));
        addresses.push(start.wrapping_sub(64));
    }
    addresses
}

fn wild_addresses(f: &Fixture) -> Checked {
    f.need_fault_proof()?;
    let spare = f.cells(16)?.address().get();
    let try_field = |make: &dyn Fn() -> Checked<Step>, field: Field, ending| {
        let valid = Some(make()?.get(field)).filter(|&address| address != 0).unwrap_or(spare);
        wild_near(f, valid)
            .into_iter()
            .try_for_each(|address| survives_with(f, make()?, &[(field, address)], ending))
    };
    f.for_each_kind(|kind| {
        let packet = || f.packet_of(kind);
        try_field(&packet, Field::COMPLETION_SIGNAL, Ending::Required)?;
        match kind {
            PacketKind::Barrier(_) => try_field(&packet, Field::DEPENDENCY, Ending::Optional),
            PacketKind::AgentDispatch => {
                try_field(&packet, Field::RETURN_ADDRESS, Ending::Required)
            }
            PacketKind::KernelDispatch => {
                try_field(&packet, Field::KERNEL_OBJECT, Ending::Required)?;
                // With a count of 0, the kernel touches nothing even if its arguments are shifted.
                let fill = || f.fill(&f.cells(0)?, f.grid_1d(1)?, [0; 2]);
                try_field(&fill, Field::KERNARGS, Ending::Required)?;
                let echo = || Checked::Ok(f.echo(LaunchArgs::new(Geometry::SINGLE))?.step);
                // `echo` has the longest kernargs. It is spared the misaligned addresses, at which its
                // pointer would name other memory.
                let edges = wild_near(f, spare).into_iter().skip(2).chain([0]);
                edges.into_iter().try_for_each(|address| {
                    survives_with(f, echo()?, &[(Field::KERNARGS, address)], Ending::Required)
                })
            }
            PacketKind::ExtendedDispatch | PacketKind::Pm4 => Ok(()),
        }
    })?;
    // The numbers just past those of the suite's kernels.
    if f.window().is_ok() && f.has_kernels()? {
        for number in [Kernel::ALL.len() as u64 + 1, 1 << 10, 1 << 25] {
            let object = number * aql_window::KERNEL_STRIDE;
            survives_with(f, f.nop()?, &[(Field::KERNEL_OBJECT, object)], Ending::Required)?;
        }
    }
    Ok(())
}

fn wild_arguments(f: &Fixture) -> Checked {
    f.need_fault_proof()?;
    need(f.info().limits.kernel_dispatch, "kernel dispatch")?;
    let survives_with = |kernel: Kernel, offset: usize, value: &[u8], shown: u64| {
        let Some(sample) = f.sample(kernel)? else { return Ok(()) };
        // SAFETY: no packet can harm a fault-proof agent, or the process through it.
        let step = unsafe { sample.step.with_argument(offset, value) }?;
        let case = format_args!("{shown:#x} at offset {offset} of {}", kernel.name());
        in_case(case, survives(f, &step, Ending::Required))
    };
    let spare = f.cells(128)?.address().get();
    for &kernel in Kernel::ALL {
        let Some(sample) = f.sample(kernel)? else { continue };
        for &offset in sample.output.iter().chain(sample.inputs) {
            for address in wild_near(f, spare).into_iter().chain([0]) {
                survives_with(kernel, offset, &address.to_le_bytes(), address)?;
            }
        }
    }
    for offset in [offset_of!(Lds, dynamic), offset_of!(Lds, dynamic_words)] {
        for value in [0xFFFC_u32, 1 << 30, u32::MAX - 3] {
            survives_with(Kernel::Lds, offset, &value.to_le_bytes(), value.into())?;
        }
    }
    Ok(())
}
