//! The suite's kernels, with each argument at its edges. A GPU runs our own code, so these matter
//! most to an agent that implements the kernels itself.

use std::mem::offset_of;
use std::time::Instant;

use aql_core::Geometry;
use aql_core::kernarg::LaunchArgs;
use aql_kernels::Kernel;
use aql_kernels::args::{self, CopyWords, Fill, Hidden, Lds, VectorAdd, WaitStatus};

use crate::fixture::{Checked, Fixture, Waiter, ensure, ensure_eq, in_case};

rules! {
    "KERNEL-01" Optional Safe fill ["The window protocol"]
        "`fill` works out its cell in 64 bits, keeps within its count, and does nothing for a count of 0";
    "KERNEL-02" Optional Safe copy_and_add ["The window protocol"]
        "`copy` and `vector_add` keep within the grid and a count of 32 bits, on buffers that are aligned to 4 bytes";
    "KERNEL-03" Amd Safe echo ["The window protocol"]
        "`echo` passes on every bit of its hidden arguments";
    "KERNEL-04" Optional Waits waits ["The window protocol"]
        "`spin` is released by any bit of its flag, and `signal_wait` only by all 64 bits of its value";
    "KERNEL-05" Optional Waits times_out ["The window protocol"]
        "A waiting kernel gives up and completes after its own timeout, and not before";
    "KERNEL-06" Optional Safe signal_add ["The window protocol"]
        "`signal_add` adds all 64 bits of its amount, once for each work-item";
    "KERNEL-07" Optional Safe segments ["The window protocol"]
        "`lds` and the `scratch` kernels report for each of many workgroups, and for no other";
}

/// Counts that are small once cut to 8, 16, 24 or 31 bits, or taken for signed.
const LARGE_COUNTS: [u32; 5] = [1 << 8 | 5, 1 << 16 | 5, 1 << 24 | 5, 1 << 31 | 5, u32::MAX];

fn fill(f: &Fixture) -> Checked {
    const CELLS: u32 = 12;
    let queue = f.queue()?;
    // No two work-items share a cell, since the kernel's addition is not atomic.
    let mut cases = vec![([4, 1, 1], [0, 0], 0), ([9, 1, 1], [0, 0], 9)];
    for stride in [CELLS, 1 << 16 | 2, 1 << 24 | 2, 1 << 31 | 2, u32::MAX] {
        cases.extend([([1, 2, 1], [stride, 0], CELLS), ([1, 1, 2], [0, stride], CELLS)]);
    }
    cases.extend(LARGE_COUNTS.map(|count| ([CELLS, 1, 1], [0, 0], count)));
    if f.is_controllable() {
        // The last two share a cell. The index of the very last is 2 in 32 bits.
        cases.extend([([1, 3, 1], [1 << 31 | 1, 0], CELLS), ([1, 1, 3], [0, 1 << 31 | 1], CELLS)]);
    }
    cases.into_iter().try_for_each(|(grid @ [x, y, z], strides @ [row, plane], count)| {
        let all = f.cells(CELLS + 2)?;
        let geometry = Geometry::from_work_items(grid.map(u64::from), [1; 3])?;
        let step = f.fill(&all.part(1, CELLS)?, geometry, strides)?;
        // SAFETY: with a count above that of the cells, the grid alone keeps within them.
        let step = unsafe { step.with_argument(offset_of!(Fill, count), &count.to_le()) }?;
        let mut expected = [0; CELLS as usize + 2];
        for item in (0..u64::from(x * y * z)).filter(|_| count > 0) {
            let [x, y, row, plane] = [x, y, row, plane].map(u64::from);
            let index = item % x + item / x % y * row + item / x / y * plane;
            expected[index.min(u64::from(count) - 1) as usize + 1] += 1;
        }
        let check = || {
            queue.run(&step)?;
            all.check("the cells, with one more on each side,", |cell| expected[cell as usize])
        };
        in_case(
            format_args!("grid {grid:?}, count {count:#x}, row {row:#x}, plane {plane:#x}"),
            check(),
        )
    })
}

fn copy_and_add(f: &Fixture) -> Checked {
    const ITEMS: u32 = 71;
    let queue = f.queue()?;
    let part = |first| f.cells(ITEMS + 8)?.part(first, ITEMS + 4);
    let (a, b) = (part(1)?, part(2)?);
    // These sums have to be rounded.
    let float = |x: u32, step: f32| (x as f32 + 1.0) * step;
    a.set(|x| float(x, 0.1).to_bits())?;
    b.set(|x| float(x, -1e3 / 7.0).to_bits())?;
    [0, 1, 63, 64, 65, ITEMS].into_iter().chain(LARGE_COUNTS).try_for_each(|count| {
        let (copy, sum) = (part(3)?, part(1)?);
        let steps = [
            (f.copy(&copy.part(0, ITEMS)?, &a)?, offset_of!(CopyWords, count)),
            (f.vector_add(&a, &b, &sum.part(0, ITEMS)?)?, offset_of!(VectorAdd, count)),
        ];
        let check = || {
            for (step, offset) in steps {
                // SAFETY: whatever the count, the grid keeps within the buffers.
                queue.run(&unsafe { step.with_argument(offset, &count.to_le()) }?)?;
            }
            let within = |x, value: f32| if x < count.min(ITEMS) { value.to_bits() } else { 0 };
            copy.check("the copy", |x| within(x, float(x, 0.1)))?;
            sum.check("the sum", |x| within(x, float(x, 0.1) + float(x, -1e3 / 7.0)))
        };
        in_case(format_args!("a count of {count:#x} on {ITEMS} work-items"), check())
    })
}

fn echo(f: &Fixture) -> Checked {
    f.need_amd_semantics()?;
    let echo = f.echo(LaunchArgs::new(Geometry::SINGLE))?;
    let bytes: [u8; size_of::<Hidden>()] = std::array::from_fn(|_| f.random() as u8 | 1);
    // SAFETY: the kernel only copies them.
    let step = unsafe { echo.step.clone().with_argument(size_of::<args::Echo>(), &bytes) }?;
    f.queue()?.run(&step)?;
    let echoed: [u8; size_of::<Hidden>()] = zerocopy::transmute!(echo.result()?.hidden);
    ensure_eq("the copy of the hidden bytes", echoed, bytes)
}

fn waits(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let is_released_by = |waiter: Waiter, release: &dyn Fn() -> Checked| {
        queue.submit([&waiter.step])?;
        waiter.starts(f)?;
        f.briefly_pending([&waiter.step], "while its kernel waits")?;
        waiter.has_status(WaitStatus::Waiting, "the kernel says that it waits")?;
        release()?;
        waiter.ends(f)
    };
    for bit in [0, 7, 8, 15, 16, 24, 31] {
        let flag = f.flag()?;
        let release = || Ok(flag.write(0, &(1_u32 << bit).to_le())?);
        in_case(format_args!("bit {bit} of the flag"), is_released_by(f.spin(&flag)?, &release))?;
    }
    let bits = if f.has_wide_signals() { &[0, 8, 16, 31, 32, 48, 63][..] } else { &[0, 8, 16, 30] };
    // The signal lies on either side of the value, with the bit in the one or in the other.
    for (closed, open) in bits.iter().flat_map(|bit| [(6, 6 ^ 1 << bit), (6 ^ 1 << bit, 6)]) {
        let gate = f.gate_between(closed, open)?;
        let release = || {
            gate.store(open);
            Ok(())
        };
        let checked = is_released_by(f.signal_wait(&gate, open)?, &release);
        in_case(format_args!("a wait for {open:#x} on a signal of {closed:#x}"), checked)?;
    }

    // Only the first work-item waits, and need not if it has been released already.
    let flag = f.flag()?;
    flag.write(0, &1_u32)?;
    [f.spin(&flag)?, f.signal_wait(&f.signal(5)?, 5)?].into_iter().try_for_each(|waiter| {
        // SAFETY: the other work-items do nothing.
        queue.submit([&unsafe { waiter.step.clone().over([3, 2, 2], [2, 1, 1]) }])?;
        in_case("a kernel that has nothing to wait for", waiter.ends(f))
    })
}

fn times_out(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let (flag, gate) = (f.flag()?, f.gate()?);
    let waiters = |timeout_ms| {
        Checked::Ok([
            f.spin(&flag)?.with_timeout(timeout_ms)?,
            f.signal_wait(&gate, 0)?.with_timeout(timeout_ms)?,
        ])
    };
    // The time that one has waited must not count against the next.
    for timeout_ms in [20, 0] {
        for waiter in waiters(timeout_ms)? {
            let start = Instant::now();
            queue.run(&waiter.step)?;
            waiter.has_status(WaitStatus::TimedOut, "a kernel that nobody releases times out")?;
            let waited = start.elapsed();
            // A GPU's kernels cannot know how fast their clock runs.
            let is_early = f.window().is_ok() && waited.as_millis() < (timeout_ms / 2).into();
            let expected = format_args!("the kernel waits for {timeout_ms} ms");
            ensure(!is_early, expected, format_args!("it gave up after {waited:.1?}"))?;
        }
    }
    // Each timeout becomes tiny if it is cut to 16, 24 or 31 bits, or converted to nanoseconds or
    // microseconds in 32 bits. A GPU is not given the longest, since it would spin on if the host died.
    let longest = [4_294_968, 1 << 24 | 1, 1 << 31 | 1, u32::MAX];
    let longest = longest.into_iter().filter(|_| f.is_controllable());
    for timeout_ms in [1 << 16 | 1, 120_260].into_iter().chain(longest) {
        for waiter in waiters(timeout_ms)? {
            flag.write(0, &0_u32)?;
            gate.store(1);
            queue.submit([&waiter.step])?;
            waiter.starts(f)?;
            f.let_waiter_sleep()?;
            f.briefly_pending(
                [&waiter.step],
                format_args!("within its timeout of {timeout_ms} ms"),
            )?;
            flag.write(0, &1_u32)?;
            gate.store(0);
            waiter.ends(f)?;
        }
    }
    Ok(())
}

fn signal_add(f: &Fixture) -> Checked {
    f.need_host_atomics()?;
    let queue = f.queue()?;
    let wide = [1 << 31, (1 << 32) + 1, -1 << 40].into_iter().filter(|_| f.has_wide_signals());
    let grids = [f.grid_1d(100)?, Geometry::from_work_items([5, 3, 3], [2, 2, 2])?];
    [-1, 1 << 16].into_iter().chain(wide).try_for_each(|amount| {
        grids.into_iter().try_for_each(|grid| {
            let (sum, items) = (f.signal(7)?, grid.total_work_items() as i64);
            queue.run(&f.signal_add(&sum, grid, amount)?)?;
            let what = format_args!("a signal of 7 to which {items} work-items added {amount}");
            ensure_eq(what, sum.load(), 7 + items * amount)
        })
    })
}

fn segments(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    // The count of workgroups needs 9 bits, and the last is partial.
    let (groups, width) = (257, 2);
    let intact = f.cells(groups + 1)?;
    let lds = f.lds(&intact.part(0, groups)?, 3, 1)?;
    // SAFETY: it has as many workgroups as before.
    queue.run(&unsafe { lds.over([groups * width - 1, 1, 1], [width, 1, 1]) })?;
    let words = Lds::FIXED_WORDS + 3;
    intact.check("each workgroup's count", |group| if group < groups { words } else { 0 })?;

    let kernels = [Kernel::ScratchSmall, Kernel::ScratchMedium, Kernel::ScratchLarge];
    for (kernel, items) in kernels.into_iter().zip([257, 67, 3]) {
        if f.kernel(kernel)?.info().private_size <= f.info().limits.private_segment_max_size {
            let intact = f.cells(items + 1)?;
            queue.run(&f.scratch(kernel, &intact.part(0, items)?, 1)?)?;
            let expected = |item| if item < items { kernel.scratch_words() } else { 0 };
            in_case(kernel.name(), intact.check("each work-item's count", expected))?;
        }
    }
    Ok(())
}
