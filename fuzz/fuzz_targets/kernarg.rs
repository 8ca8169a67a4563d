//! The kernarg writer, on any metadata and any arguments, against a model of the segment.
#![no_main]

use aql_core::kernarg::{Arg, ArgKind, ArgSpec, LaunchArgs, Layout, QueueArgs};
use aql_core::{DeviceAddress, Geometry};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

const STALE: u8 = 0xee;
const VALUES: &[u8] = b"the bytes of every by-value argument";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The only error is that the input has run out.
    let _ = check(&mut Unstructured::new(bytes));
});

/// Mostly `usual`, so that the writer gets past its checks.
fn seldom_not(usual: u32, input: &mut Unstructured<'_>) -> Result<u32> {
    if input.arbitrary::<u8>()? == u8::MAX { input.arbitrary() } else { Ok(usual) }
}

fn specs(input: &mut Unstructured<'_>) -> Result<Vec<ArgSpec>> {
    let mut end = 0u32;
    (0..input.int_in_range(0..=24)?)
        .map(|_| {
            let kind = *input.choose(ArgKind::ALL)?;
            let offset = seldom_not(end.wrapping_add(input.int_in_range(0..=8)?), input)?;
            let size = seldom_not(kind.size().unwrap_or(input.int_in_range(0..=32)?), input)?;
            let alignment = seldom_not(1 << input.int_in_range(0..=31)?, input)?;
            end = offset.wrapping_add(size);
            Ok(ArgSpec::new(offset, size, kind).with_pointee_align(alignment))
        })
        .collect()
}

fn arg(spec: &ArgSpec, input: &mut Unstructured<'_>) -> Result<Arg<'static>> {
    let kind = if seldom_not(0, input)? == 0 { spec.kind } else { *input.choose(ArgKind::ALL)? };
    Ok(match kind {
        ArgKind::ByValue => Arg::Bytes(&VALUES[..VALUES.len().min(spec.size as usize)]),
        ArgKind::DynamicSharedPointer => {
            Arg::GroupMemory(seldom_not(input.arbitrary::<u16>()?.into(), input)?)
        }
        _ => Arg::Address(DeviceAddress::new(input.arbitrary()?)),
    })
}

fn check(input: &mut Unstructured<'_>) -> Result<()> {
    let specs = specs(input)?;
    let (size, fixed) = (input.int_in_range(0..=1023)?, seldom_not(24, input)?);
    let Ok(layout) = Layout::new(&specs, size, fixed) else {
        return Ok(());
    };
    let mut args = layout.explicit().map(|spec| arg(spec, input)).collect::<Result<Vec<_>>>()?;
    args.truncate(seldom_not(u32::MAX, input)? as usize);
    let (grid, workgroup): ([u32; 3], [u16; 3]) = input.arbitrary()?;
    let geometry = Geometry::from_work_items(grid.map(u64::from), workgroup.map(u32::from))
        .unwrap_or(Geometry::SINGLE);
    let launch = LaunchArgs::new(geometry)
        .with_global_offset(input.arbitrary()?)
        .with_dynamic_group_size(seldom_not(40, input)?);

    let mut buffer = vec![STALE; seldom_not(1024, input)? as usize % 1025];
    let Ok(group_size) = layout.write(&mut buffer, &args, &launch) else {
        assert!(buffer.iter().all(|&byte| byte == STALE));
        return Ok(());
    };
    let queue = QueueArgs {
        address: DeviceAddress::new(0x1122_3344_5566),
        private_base: 0x77,
        shared_base: 0x88,
    };
    layout.write_queue(&mut buffer, &queue).unwrap();

    let (index, before) = (input.int_in_range(0..=args.len())?, buffer.clone());
    let patch =
        arg(layout.explicit().nth(index).unwrap_or(&ArgSpec::new(0, 0, ArgKind::ByValue)), input)?;
    match layout.patch(&mut buffer, index, patch) {
        Ok(()) => args[index] = patch,
        Err(_) => assert_eq!(buffer, before),
    }

    let (segment, beyond) = buffer.split_at(size as usize);
    assert!(beyond.iter().all(|&byte| byte == STALE));
    assert_eq!(
        (segment.to_vec(), u64::from(group_size)),
        model(&specs, size, fixed, &args, &launch, &queue)
    );
    Ok(())
}

fn model(
    specs: &[ArgSpec],
    size: u32,
    fixed: u32,
    args: &[Arg<'_>],
    launch: &LaunchArgs,
    queue: &QueueArgs,
) -> (Vec<u8>, u64) {
    let mut segment = vec![0; size as usize];
    let mut group_size = u64::from(fixed) + u64::from(launch.dynamic_group_size);
    let (grid, workgroup) = (
        launch.geometry.grid_size().map(u64::from),
        launch.geometry.workgroup_size().map(u64::from),
    );
    let mut args = args.iter();
    for spec in specs {
        let Some(field) =
            segment.get_mut(spec.offset as usize..spec.offset as usize + spec.size as usize)
        else {
            continue;
        };
        let value = match spec.kind {
            ArgKind::HiddenBlockCount(axis) => grid[axis.index()] / workgroup[axis.index()],
            ArgKind::HiddenGroupSize(axis) => workgroup[axis.index()],
            ArgKind::HiddenRemainder(axis) => grid[axis.index()] % workgroup[axis.index()],
            ArgKind::HiddenGlobalOffset(axis) => launch.global_offset[axis.index()],
            ArgKind::HiddenGridDims => launch.geometry.dimensions().get().into(),
            ArgKind::HiddenDynamicLdsSize => launch.dynamic_group_size.into(),
            ArgKind::HiddenQueuePtr => queue.address.get(),
            ArgKind::HiddenPrivateBase => queue.private_base.into(),
            ArgKind::HiddenSharedBase => queue.shared_base.into(),
            kind if kind.is_hidden() => continue,
            _ => match *args.next().unwrap() {
                Arg::Bytes(bytes) => {
                    field.copy_from_slice(bytes);
                    continue;
                }
                Arg::Address(address) => address.get(),
                Arg::GroupMemory(bytes) => {
                    let offset = group_size.next_multiple_of(spec.pointee_align.into());
                    group_size = offset + u64::from(bytes);
                    offset
                }
                other => unreachable!("{other:?} is never made"),
            },
        };
        let bytes = value.to_le_bytes();
        let (kept, lost) = bytes.split_at(field.len());
        assert!(lost.iter().all(|&byte| byte == 0));
        field.copy_from_slice(kept);
    }
    (segment, group_size)
}
