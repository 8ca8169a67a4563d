//! Kernel dispatch.

use aql_core::kernarg::LaunchArgs;
use aql_core::{Geometry, Packet};
use aql_kernels::Kernel;
use aql_kernels::args::Lds;

use crate::fixture::{Cells, Checked, Fixture, Step, ensure_eq, in_case, need};

rules! {
    "DISP-01" Spec Safe runs_each_work_item_once ["hsa.h"]
        "Every work-item of a grid of 1, 2 or 3 dimensions runs once, and no other";
    "DISP-02" Spec Safe runs_partial_workgroups ["hsa.h; hrx-system, aql/dispatch.md"]
        "A grid that is not a multiple of the workgroup gets partial last groups";
    "DISP-03" Spec Safe honours_its_workgroup_limits ["HSA-Runtime-Conformance"]
        "The advertised workgroup limits are usable";
    "DISP-04" Spec Safe passes_each_its_kernargs ["hsa.h"]
        "Each dispatch gets its own kernarg bytes, and null is allowed if the kernel has none";
    "DISP-05" Spec Safe gives_group_memory ["hsa.h"]
        "Group memory is per workgroup and as large as the packet asks, and asking for extra is fine";
    "DISP-06" Spec Safe gives_private_memory ["hsa.h"]
        "Private memory is per work-item, and asking for extra is fine";
    "DISP-07" Spec Safe grows_private_memory ["hsa.h"]
        "A queue's private size is only a hint: larger needs are met without error or reordering";
    "DISP-08" Amd Safe passes_hidden_arguments ["LLVM, AMDGPUUsage"]
        "Hidden arguments reach the kernel as the producer wrote them";
    "DISP-09" Amd Safe shows_a_kernel_its_packet ["LLVM, AMDGPUUsage"]
        "A kernel sees its own packet and its packet id";
    "DISP-10" Spec Safe adds_vectors ["hsa.h"]
        "A kernel with three buffers computes a sum of floats, and stays within its count";
}

/// A cell for each work-item of a grid, and a guard cell beyond the end of each axis.
pub(super) struct Tally {
    cells: Cells,
    grid: [u32; 3],
    pub(super) fill: Step,
}

impl Tally {
    pub(super) fn new(f: &Fixture, geometry: Geometry) -> Checked<Self> {
        let grid @ [x, y, z] = geometry.grid_size();
        let cells = f.cells((x + 1) * (y + 1) * (z + 1))?;
        let fill = f.fill(&cells, geometry, [x + 1, (x + 1) * (y + 1)])?;
        Ok(Self { cells, grid, fill })
    }

    /// Checks that each work-item has run `times`, and no other.
    pub(super) fn check(&self, times: u32) -> Checked {
        let [x, y, z] = self.grid;
        let what = format!(
            "the tally of a {x} x {y} x {z} grid, in rows of {} and planes of {},",
            x + 1,
            (x + 1) * (y + 1)
        );
        self.cells.check(&what, |cell| {
            let row = cell / (x + 1);
            let plane = cell / (x + 1) / (y + 1);
            u32::from(cell % (x + 1) < x && row % (y + 1) < y && plane < z) * times
        })
    }
}

fn covers(f: &Fixture, grids: impl IntoIterator<Item = Geometry>) -> Checked {
    let queue = f.queue()?;
    grids.into_iter().try_for_each(|geometry| {
        let tally = Tally::new(f, geometry)?;
        queue.run(&tally.fill)?;
        tally.check(1)
    })
}

fn runs_each_work_item_once(f: &Fixture) -> Checked {
    covers(
        f,
        [
            Geometry::from_workgroups([3], [f.group_size()])?,
            Geometry::from_work_items([12, 6], [4, 2])?,
            Geometry::from_work_items([8, 9, 4], [2, 3, 2])?,
        ],
    )
}

fn runs_partial_workgroups(f: &Fixture) -> Checked {
    covers(
        f,
        [
            f.grid_1d(100)?,
            Geometry::from_work_items([7, 5], [4, 2])?,
            Geometry::from_work_items([5, 7, 3], [2, 3, 2])?,
        ],
    )
}

fn honours_its_workgroup_limits(f: &Fixture) -> Checked {
    let limits = &f.info().limits;
    let most = limits.workgroup_max_size.min(f.kernel(Kernel::Fill)?.info().max_workgroup_size);
    let along = |axis: usize| {
        let mut count = [1; 3];
        let mut workgroup = [1; 3];
        count[axis] = 2;
        workgroup[axis] = most.min(limits.workgroup_max_dim[axis].into());
        Geometry::from_workgroups(count, workgroup)
    };
    covers(f, [along(0)?, along(1)?, along(2)?])
}

fn passes_each_its_kernargs(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let echo = |_| f.echo(LaunchArgs::new(Geometry::SINGLE));
    let echoes = (0..4).map(echo).collect::<Checked<Vec<_>>>()?;
    queue.submit(echoes.iter().map(|echo| &echo.step))?;
    for (index, echo) in echoes.iter().enumerate() {
        f.completes([&echo.step])?;
        in_case(format_args!("dispatch {index}"), echo.result())?;
    }
    queue.run(&f.nop()?)
}

fn gives_group_memory(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let spare = (f.info().limits.group_segment_max_size / 4).saturating_sub(Lds::FIXED_WORDS);
    for (dynamic, times) in [(0, 1), (0, 2), (spare.min(2048), 1)] {
        let intact = f.cells(4)?;
        queue.run(&f.lds(&intact, dynamic, times)?)?;
        intact.check("each workgroup's count of intact words", |_| Lds::FIXED_WORDS + dynamic)?;
    }
    Ok(())
}

fn check_scratch(intact: &Cells, kernel: Kernel) -> Checked {
    intact.check("each work-item's count of intact words", |_| kernel.scratch_words())
}

fn gives_private_memory(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    [1, 2].into_iter().try_for_each(|times| {
        let intact = f.cells(f.group_size() * 2)?;
        queue.run(&f.scratch(Kernel::ScratchSmall, &intact, times)?)?;
        check_scratch(&intact, Kernel::ScratchSmall)
    })
}

fn grows_private_memory(f: &Fixture) -> Checked {
    let queue = f.queue_from(f.queue_builder().private_size_hint(0))?;
    let mut steps = Vec::new();
    let mut results = Vec::new();
    for kernel in [Kernel::ScratchSmall, Kernel::ScratchMedium, Kernel::ScratchLarge] {
        if f.kernel(kernel)?.info().private_size <= f.info().limits.private_segment_max_size {
            let intact = f.cells(f.group_size())?;
            steps.extend([f.scratch(kernel, &intact, 1)?.barrier(), f.marker()?.barrier()]);
            results.push((intact, kernel));
        }
    }
    need(!results.is_empty(), "private memory")?;
    steps.chunks(2).try_for_each(|pair| queue.submit(pair).map(drop))?;
    f.completes_in_order(&steps)?;
    results.iter().try_for_each(|(intact, kernel)| check_scratch(intact, *kernel))
}

fn passes_hidden_arguments(f: &Fixture) -> Checked {
    f.need_amd_semantics()?;
    let queue = f.queue()?;
    let launch = LaunchArgs::new(Geometry::from_work_items([11, 14, 5], [4, 3, 2])?)
        .with_global_offset([10, 20, 30]);
    let hidden = f.echo(launch)?.run(&queue)?.hidden;
    ensure_eq("the block count", hidden.block_count.map(u32::from), [2, 4, 2])?;
    ensure_eq("the group size", hidden.group_size.map(u16::from), [4, 3, 2])?;
    ensure_eq("the remainder", hidden.remainder.map(u16::from), [3, 2, 1])?;
    ensure_eq("the global offset", hidden.global_offset.map(u64::from), [10, 20, 30])?;
    ensure_eq("the number of dimensions", hidden.grid_dims.get(), 3)
}

fn shows_a_kernel_its_packet(f: &Fixture) -> Checked {
    f.need_amd_semantics()?;
    let queue = f.queue()?;
    let echo = f.echo(LaunchArgs::new(f.grid_1d(100)?))?;
    queue.run_markers(queue.slots() * 2 + 3)?;
    let id = queue.next();
    let mut echoed = echo.run(&queue)?;
    ensure_eq("the dispatch id", echoed.packet_id.get(), id)?;
    // The slot may have been retired by the time that the kernel read it.
    echoed.packet[..4].copy_from_slice(&echo.step.packet().as_bytes()[..4]);
    ensure_eq(
        "the packet behind the dispatch pointer",
        Packet::from_bytes(echoed.packet),
        echo.step.packet(),
    )
}

fn adds_vectors(f: &Fixture) -> Checked {
    const COUNT: u32 = 100;
    let (a, b, sum) = (f.cells(COUNT)?, f.cells(COUNT)?, f.cells(COUNT + 28)?);
    a.set(|x| (x as f32 * 0.5).to_bits())?;
    b.set(|x| (x as f32 * -2.0 + 0.25).to_bits())?;
    f.queue()?.run(&f.vector_add(&a, &b, &sum)?)?;
    sum.check("the sum", |x| if x < COUNT { (x as f32 * -1.5 + 0.25).to_bits() } else { 0 })
}
