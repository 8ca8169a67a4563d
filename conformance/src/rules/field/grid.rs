//! The sizes of grids and workgroups.

use std::time::Instant;

use aql_core::kernarg::LaunchArgs;
use aql_core::{Axis, Dimensions, Geometry};
use aql_kernels::Kernel;
use hsa_backend::Capabilities;

use crate::fixture::{Checked, Echo, Fixture, ManualQueue, Stop, ensure_eq, in_case, need};
use crate::rules::dispatch::Tally;

/// Runs `echo` over `geometry`, and checks where the last work-item finds itself.
fn reaches_the_corner(f: &Fixture, queue: &ManualQueue<'_>, geometry: Geometry) -> Checked {
    let echo = f.echo(LaunchArgs::new(geometry))?;
    let check = || queue.run(&echo.step).and_then(|()| is_from_the_corner(&echo, geometry));
    in_case(shape_of(geometry), check())
}

fn is_from_the_corner(echo: &Echo, geometry: Geometry) -> Checked {
    ensure_eq("whether the grid's last work-item has run", echo.has_run()?, true)?;
    let echoed = echo.result()?;
    let (grid, workgroup) = (geometry.grid_size(), geometry.workgroup_size().map(u32::from));
    let group_id = [0, 1, 2].map(|axis| (grid[axis] - 1) / workgroup[axis]);
    let local_id = [0, 1, 2].map(|axis| (grid[axis] - 1) % workgroup[axis]);
    ensure_eq("its workgroup's id", echoed.group_id.map(u32::from), group_id)?;
    ensure_eq("its id in the workgroup", echoed.local_id.map(u32::from), local_id)
}

fn shape_of(geometry: Geometry) -> String {
    let (grid, workgroup) = (geometry.grid_size(), geometry.workgroup_size());
    format!("a grid of {grid:?} in workgroups of {workgroup:?}")
}

/// A grid that is long on one axis, and 1 on the others.
fn along(axis: Axis, items: u32, workgroup: u32) -> Checked<Geometry> {
    let (mut grid, mut group) = ([1; 3], [1; 3]);
    (grid[axis.index()], group[axis.index()]) = (items.into(), workgroup);
    Ok(Geometry::with_dimensions(Dimensions::new(axis.index() as u16 + 1)?, grid, group)?)
}

/// The most work-items of a workgroup of `echo`, in all and along each axis.
fn workgroup_limits(f: &Fixture) -> Checked<(u32, [u32; 3])> {
    let limits = &f.info().limits;
    let most = limits.workgroup_max_size.min(f.kernel(Kernel::Echo)?.info().max_workgroup_size);
    Ok((most, limits.workgroup_max_dim.map(|limit| most.min(limit.into()))))
}

/// Runs ever longer grids with all bits set, up to `most` work-items, and gives the last one's length.
/// A field that is cut to fewer bits shows in any longer grid, so each is as long as there is time for.
fn climb(
    f: &Fixture,
    queue: &ManualQueue<'_>,
    axis: Axis,
    workgroup: u32,
    most: u32,
) -> Checked<u32> {
    let limits = &f.info().limits;
    let by_count = limits.workgroup_max_count[axis.index()].saturating_mul(workgroup);
    let by_volume = limits.grid_max_size.try_into().unwrap_or(u32::MAX);
    let most = most.min(limits.grid_max_dim[axis.index()]).min(by_count).min(by_volume);
    let budget = f.time_budget(if workgroup == 1 { 200 } else { 500 });
    let mut items = (workgroup.next_power_of_two() * 256 - 1).min(most);
    loop {
        let start = Instant::now();
        reaches_the_corner(f, queue, along(axis, items, workgroup)?)?;
        let doublings = budget.div_duration_f64(start.elapsed()).log2().min(5.0) as u32;
        if items == most || doublings == 0 {
            return Ok(items);
        }
        items = (((u64::from(items) + 1) << doublings) - 1).min(most.into()) as u32;
    }
}

pub(super) fn grids_are_wide(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let (_, widest) = workgroup_limits(f)?;
    // The first launch may be slow, and must not be timed.
    reaches_the_corner(f, &queue, Geometry::SINGLE)?;
    let (mut sizes, mut counts) = (Vec::new(), Vec::new());
    for axis in Axis::ALL {
        sizes.push(climb(f, &queue, axis, widest[axis.index()], u32::MAX)?.ilog2() + 1);
        counts.push(climb(f, &queue, axis, 1, (1 << 17) - 1)?.ilog2() + 1);
    }
    f.note(format_args!("tried grids of {sizes:?} bits, and workgroup counts of {counts:?} bits"));
    Ok(())
}

pub(super) fn workgroups_keep_their_shape(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let (most, widest) = workgroup_limits(f)?;
    let mut grids = Vec::new();
    for axis in Axis::ALL {
        let widest = widest[axis.index()];
        let sizes = [1, 63, 65, 255, 256, 257, widest - 1, widest];
        for size in sizes.into_iter().filter(|size| (1..=widest).contains(size)) {
            // One whole workgroup, and then a last one of a single work-item and of all but one.
            for items in [size, size + 1, size * 3 - 1] {
                grids.push(along(axis, items, size)?);
            }
        }
    }
    let fits = |shape: &[u32; 3]| (0..3).all(|axis| (1..=widest[axis]).contains(&shape[axis]));
    let full = [[most / 4, 2, 2], [2, most / 4, 2], [2, 2, most / 4], [most / 64, 8, 8]];
    for shape in full.into_iter().filter(fits) {
        grids.push(Geometry::from_work_items(shape.map(|size| u64::from(size) + 1), shape)?);
    }
    grids.push(Geometry::from_work_items([1; 3], [1; 3])?);
    // hsa.h wants a grid no smaller than its workgroup, but ROCm does not.
    if f.has(Capabilities::AMD_SEMANTICS) && fits(&[4, 4, 4]) && most >= 64 {
        grids.push(Geometry::from_work_items([3, 1, 2], [4, 4, 4])?);
    }
    grids.into_iter().try_for_each(|geometry| {
        reaches_the_corner(f, &queue, geometry)?;
        let tally = Tally::new(f, geometry)?;
        queue.run(&tally.fill)?;
        tally.check(1)
    })
}

pub(super) fn long_grids_do_not_end_early(f: &Fixture) -> Checked {
    f.need_control()?;
    let can_stop = f.mock().is_ok() || f.abandon_within_a_grid()?;
    need(can_stop, "an agent that can abandon a kernel within its grid")?;
    let (_, widest) = workgroup_limits(f)?;
    let mut grids = Vec::new();
    for axis in Axis::ALL {
        // Each size becomes 1 if its top bit is lost, except the last, which overflows if it is
        // rounded up to whole workgroups.
        for items in [1 << 20 | 1, 1 << 24 | 1, 1 << 28 | 1, 1 << 31 | 1, u32::MAX] {
            for workgroup in [1, widest[axis.index()]] {
                grids.push(along(axis, items, workgroup)?);
            }
        }
    }
    grids.push(Geometry::from_work_items([0xFFFF, 0xFFFF], [1, 1])?);
    grids.into_iter().try_for_each(|geometry| {
        let echo = match f.echo(LaunchArgs::new(geometry)) {
            Err(Stop::Skip(_)) => return Ok(()),
            other => other?,
        };
        let check = || {
            let queue = f.queue()?;
            queue.submit([&echo.step])?;
            let looked = f.wait_briefly();
            queue.inactivate()?;
            looked?;
            if echo.step.is_done() { is_from_the_corner(&echo, geometry) } else { Ok(()) }
        };
        in_case(shape_of(geometry), check())
    })
}
