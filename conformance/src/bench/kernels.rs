//! Dispatches of the suite's kernels.

use aql_core::kernarg::{Arg, LaunchArgs, Layout, QueueArgs};
use aql_core::{Decoded, DeviceAddress, ExtendedDispatch, Geometry, KernelDispatch};
use aql_kernels::Kernel;
use aql_kernels::args::{Echoed, WaitStatus};
use hsa_backend::code_object::CodeObject;
use hsa_backend::{Buffer, Error, MemoryKind, Module, QueueHandle, Signal};

use super::{Bench, Checked, Step, Stop, ensure, need};
use crate::twins::run_twin;

/// An array of 32-bit words that kernels read and write.
pub(crate) struct Cells(Buffer);

impl Cells {
    pub(crate) fn count(&self) -> u32 {
        (self.0.len() / 4) as u32
    }

    pub(crate) fn address(&self) -> DeviceAddress {
        self.0.address()
    }

    pub(crate) fn get(&self, index: u32) -> Checked<u32> {
        Ok(u32::from_le(self.0.read(index as usize * 4)?))
    }

    pub(crate) fn set(&self, value: impl Fn(u32) -> u32) -> Checked {
        let words: Vec<_> = (0..self.count()).map(|index| value(index).to_le()).collect();
        Ok(self.0.write(0, words.as_slice())?)
    }

    /// Checks every word, starting with the one that is likely to be written last.
    pub(crate) fn check(&self, what: &str, expected: impl Fn(u32) -> u32) -> Checked {
        (0..self.count()).rev().try_for_each(|index| {
            let (seen, expected) = (self.get(index)?, expected(index));
            ensure(
                seen == expected,
                format_args!("word {index} of {what} is {expected:#x}"),
                format_args!("it is {seen:#x}"),
            )
        })
    }
}

/// A kernel that waits for the host.
pub(crate) struct Waiter {
    pub(crate) step: Step,
    status: Cells,
}

impl Waiter {
    pub(crate) fn has_started(&self) -> Checked<bool> {
        Ok(self.status.get(0)? != 0)
    }

    pub(crate) fn starts(&self, b: &Bench) -> Checked {
        b.until("the kernel starts", || "it has not".into(), || self.has_started())
            .map_err(|stop| stop.at(self.step.packet()))
    }

    /// Waits for the kernel, which must have ended because it was released.
    pub(crate) fn ends(&self, b: &Bench) -> Checked {
        b.completes([&self.step])?;
        let status = self.status.get(0)?;
        let seen = format_args!("its status is {status}, where 1 is waiting and 3 is timed out");
        ensure(status == WaitStatus::Released as u32, "the kernel sees its release", seen)
    }
}

impl Bench {
    /// Words that the host and a running kernel can share.
    pub(crate) fn cells(&self, count: u32) -> Checked<Cells> {
        self.buffer(MemoryKind::FineGrained, count as usize * 4).map(Cells)
    }

    /// Words that the agent may cache, if it has such memory.
    pub(crate) fn cached_cells(&self, count: u32) -> Checked<Cells> {
        self.buffer_like(MemoryKind::CoarseGrained, count as usize * 4).map(Cells)
    }

    /// A grid of one dimension, in workgroups of up to 64.
    pub(crate) fn line(&self, items: u32) -> Checked<Geometry> {
        Ok(Geometry::from_work_items([items.into()], [self.group_size().min(items)])?)
    }

    pub(crate) fn group_size(&self) -> u32 {
        let limits = &self.info().limits;
        limits.workgroup_max_size.min(limits.workgroup_max_dim[0].into()).clamp(1, 64)
    }

    /// Whether kernels can run, for a rule that has a use without them. If not, the result says so.
    pub(crate) fn has_kernels(&self) -> Checked<bool> {
        match self.kernel(Kernel::Nop) {
            Err(Stop::Skip(reason)) => self.note(format_args!("the part with a kernel {reason}")),
            other => return other.map(|_| true),
        }
        Ok(false)
    }

    /// Loads the suite's code object anew.
    pub(crate) fn load(&self) -> Checked<Module> {
        need(self.info().limits.kernel_dispatch, "kernel dispatch")?;
        let isa = &self.info().isa;
        let code = self.options.kernels.as_deref().or(aql_kernels::code_object(isa));
        let missing = || {
            Stop::needs(format_args!("a build of the kernels for {isa:?}, given with --kernels"))
        };
        let code = code.ok_or_else(missing)?;
        // SAFETY: it is our own build, or one that the caller of `with_kernels` vouched for.
        Ok(unsafe { self.agent.load(code) }?)
    }

    pub(crate) fn kernel(&self, kernel: Kernel) -> Checked<hsa_backend::Kernel> {
        if let Some(mock) = &self.mock
            && aql_kernels::code_object(&self.info().isa).is_none()
        {
            // The mock runs no code, so the description from any target will do.
            let code = aql_kernels::code_object("gfx90a").unwrap_or_default();
            let code = CodeObject::select(code, "gfx90a").map_err(Error::from)?;
            if let Some(info) = code.kernel(kernel.name()) {
                return Ok(
                    self.keep(mock.kernel(info.clone(), move |group| run_twin(kernel, group)))
                );
            }
        }
        let module = match self.module.get() {
            Some(module) => module,
            None => self.load().map(|module| self.module.get_or_init(|| module))?,
        };
        Ok(module.kernel(kernel.name())?)
    }

    pub(crate) fn nop(&self) -> Checked<Step> {
        // SAFETY: the kernel touches no memory.
        unsafe {
            self.dispatch(Kernel::Nop, LaunchArgs::new(Geometry::SINGLE), &[], |packet| packet)
        }
    }

    /// Has the work-item at (x, y, z) add 1 to cell `x + y * row + z * plane`.
    pub(crate) fn fill(
        &self,
        cells: &Cells,
        grid: Geometry,
        [row, plane]: [u32; 2],
    ) -> Checked<Step> {
        let count = cells.count();
        let args = [cells.address().into(), Arg::of(&count), Arg::of(&row), Arg::of(&plane)];
        // SAFETY: the kernel stays within `count` cells.
        unsafe { self.dispatch(Kernel::Fill, LaunchArgs::new(grid), &args, |packet| packet) }
    }

    pub(crate) fn copy(&self, to: &Cells, from: &Cells) -> Checked<Step> {
        let count = to.count().min(from.count());
        let args = [to.address().into(), from.address().into(), Arg::of(&count)];
        // SAFETY: the kernel stays within `count` cells.
        unsafe {
            self.dispatch(Kernel::Copy, LaunchArgs::new(self.line(count)?), &args, |packet| packet)
        }
    }

    /// Gives the step, its kernarg block, and where it leaves an [`Echoed`].
    pub(crate) fn echo(
        &self,
        launch: LaunchArgs,
        values: [u64; 4],
    ) -> Checked<(Step, Buffer, Buffer)> {
        let out = self.buffer(MemoryKind::FineGrained, size_of::<Echoed>())?;
        let [a, b, c, d] = values.each_ref().map(Arg::of);
        let (packet, kernargs) =
            self.pack(Kernel::Echo, launch, &[out.address().into(), a, b, c, d], None)?;
        // SAFETY: the kernel writes one `Echoed`.
        Ok((unsafe { self.step(packet) }?, kernargs, out))
    }

    /// A kernel that runs until `flag` is not 0.
    pub(crate) fn spin(&self, flag: &Buffer) -> Checked<Waiter> {
        let (status, timeout) = (self.cells(1)?, self.kernel_timeout_ms());
        let args =
            [self.keep(flag.clone()).address().into(), status.address().into(), Arg::of(&timeout)];
        // SAFETY: the kernel touches one word of each buffer.
        let step = unsafe {
            self.dispatch(Kernel::Spin, LaunchArgs::new(Geometry::SINGLE), &args, |packet| packet)
        }?;
        Ok(Waiter { step, status })
    }

    /// A kernel that runs until `signal` is `value`.
    pub(crate) fn signal_wait(&self, signal: &Signal, value: i64) -> Checked<Waiter> {
        let (status, timeout) = (self.cells(1)?, self.kernel_timeout_ms());
        let handle = self.keep(signal.clone()).handle().get();
        let args = [Arg::of(&handle), Arg::of(&value), status.address().into(), Arg::of(&timeout)];
        // SAFETY: the kernel touches the signal and one word.
        let step = unsafe {
            self.dispatch(Kernel::SignalWait, LaunchArgs::new(Geometry::SINGLE), &args, |packet| {
                packet
            })
        }?;
        Ok(Waiter { step, status })
    }

    /// Has each of `items` work-items add `amount` to `signal`.
    pub(crate) fn signal_add(&self, signal: &Signal, items: u32, amount: i64) -> Checked<Step> {
        let handle = self.keep(signal.clone()).handle().get();
        let args = [Arg::of(&handle), Arg::of(&amount)];
        // SAFETY: the kernel touches only the signal.
        unsafe {
            self.dispatch(Kernel::SignalAdd, LaunchArgs::new(self.line(items)?), &args, |packet| {
                packet
            })
        }
    }

    /// Has one workgroup for each of `intact` count the words of group memory that keep a pattern.
    /// The packet asks for `times` as much as the kernel needs.
    pub(crate) fn lds(&self, intact: &Cells, dynamic_words: u32, times: u32) -> Checked<Step> {
        let seed = self.random() as u32;
        let args = [
            intact.address().into(),
            Arg::GroupMemory(dynamic_words * 4),
            Arg::of(&dynamic_words),
            Arg::of(&seed),
        ];
        let grid = Geometry::from_workgroups([intact.count()], [self.group_size()])?;
        let limit = self.info().limits.group_segment_max_size;
        let enlarge = |packet: KernelDispatch| {
            packet.with_group_segment_size((packet.group_segment_size() * times).min(limit))
        };
        // SAFETY: the kernel writes one cell for each workgroup.
        unsafe { self.dispatch(Kernel::Lds, LaunchArgs::new(grid), &args, enlarge) }
    }

    /// Has one work-item for each of `intact` count the words of private memory that keep a pattern.
    /// The packet asks for `times` as much as the kernel needs.
    pub(crate) fn scratch(&self, kernel: Kernel, intact: &Cells, times: u32) -> Checked<Step> {
        let seed = self.random() as u32;
        let args = [intact.address().into(), Arg::of(&seed)];
        let limit = self.info().limits.private_segment_max_size;
        let enlarge = |packet: KernelDispatch| {
            packet.with_private_segment_size((packet.private_segment_size() * times).min(limit))
        };
        // SAFETY: only the scratch kernels take these arguments, and write one cell for each item.
        unsafe {
            self.dispatch(kernel, LaunchArgs::new(self.line(intact.count())?), &args, enlarge)
        }
    }

    /// A kernel that traps. On gfx8 it needs to know its queue.
    pub(crate) fn trap(&self, queue: &QueueHandle) -> Checked<Step> {
        let queue = queue.driver().amd_queue().map(|amd| QueueArgs::new(queue.address(), &amd));
        let (packet, _) = self.pack(Kernel::Trap, LaunchArgs::new(Geometry::SINGLE), &[], queue)?;
        // SAFETY: the kernel touches no memory.
        unsafe { self.step(packet) }
    }

    /// The same run of a kernel as `dispatch`, as an extended dispatch that waits for `dependency`.
    pub(crate) fn extended(
        &self,
        dispatch: &Step,
        cluster: [u8; 3],
        dependency: &Signal,
    ) -> Checked<Step> {
        let Decoded::KernelDispatch(plain) = dispatch.packet().decode(self.info().limits.dialect)
        else {
            return Err(Stop::fail("a kernel dispatch to extend", dispatch.packet()));
        };
        let packet = ExtendedDispatch::new(plain.kernel_object(), plain.geometry()?, cluster)?
            .with_kernarg_address(plain.kernarg_address())
            .with_group_segment_size(plain.group_segment_size())
            .with_private_segment_size(plain.private_segment_size())
            .with_dependency(self.keep(dependency.clone()).handle());
        // SAFETY: it runs what a step runs, and the bench keeps the dependency.
        unsafe { self.step(packet) }
    }

    /// Long enough that the rule's own deadline passes first.
    pub(crate) fn kernel_timeout_ms(&self) -> u32 {
        (self.deadline() * 3 + self.options.quiet_period()).as_millis().clamp(5_000, 1_000_000)
            as u32
    }

    /// # Safety
    ///
    /// With these arguments the kernel must stay within what the bench keeps.
    unsafe fn dispatch(
        &self,
        kernel: Kernel,
        launch: LaunchArgs,
        args: &[Arg<'_>],
        edit: impl FnOnce(KernelDispatch) -> KernelDispatch,
    ) -> Checked<Step> {
        let (packet, _) = self.pack(kernel, launch, args, None)?;
        // SAFETY: the caller's promise is passed on, and the bench keeps the code and the kernargs.
        unsafe { self.step(edit(packet)) }
    }

    /// Writes the kernargs, and makes a packet that is within the agent's limits.
    fn pack(
        &self,
        kernel: Kernel,
        launch: LaunchArgs,
        args: &[Arg<'_>],
        queue: Option<QueueArgs>,
    ) -> Checked<(KernelDispatch, Buffer)> {
        let kernel = self.kernel(kernel)?;
        let info = kernel.info();
        let layout = Layout::new(&info.args, info.kernarg_size, info.group_size)?;
        let mut bytes = vec![0; info.kernarg_size as usize];
        let group_size = layout.write(&mut bytes, args, &launch)?;
        layout.write_queue(&mut bytes, &queue.unwrap_or_default())?;
        let kernargs = self.buffer_like(MemoryKind::Kernarg, bytes.len())?;
        kernargs.write(0, bytes.as_slice())?;

        let packet = KernelDispatch::new(kernel.object(), launch.geometry)
            .with_kernarg_address(if bytes.is_empty() {
                DeviceAddress::NULL
            } else {
                kernargs.address()
            })
            .with_group_segment_size(group_size)
            .with_private_segment_size(info.private_size);
        match packet.build_for(&self.info().limits) {
            Ok(_) => Ok((packet, kernargs)),
            Err(finding) => Err(Stop::needs(format_args!("higher limits: {finding}"))),
        }
    }
}
