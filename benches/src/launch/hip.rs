//! The peer: a stream of HIP's, and a graph that is one chain of kernel nodes.

use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null};

use super::burst::{GATE_TIMEOUT_MS, STATUS_OFFSET, Side, Words};
use super::hip_api::{
    Api, COHERENT, Function, GraphExec, GraphNode, KernelNodeParams, NON_BLOCKING, Stream, created,
};
use super::workload::{Code, LAUNCHES, Shape, WORKGROUP, Workload, patched};
use crate::Error;

/// Its modules, memory and graph last as long as the process.
pub(super) struct Hip {
    api: &'static Api,
    stream: Stream,
    fill: Function,
    spin: Function,
    gate: &'static Words,
    cells: [&'static Words; 2],
    recording: Option<Recording>,
}

struct Recording {
    exec: GraphExec,
    patched: Vec<GraphNode>,
}

fn arg<T>(value: &T) -> *const c_void {
    from_ref(value).cast()
}

fn load(api: &Api, code: &'static [u8], name: &CStr) -> Result<Function, Error> {
    // SAFETY: the code object is as clang built it.
    unsafe {
        let module = created(|module| api.hipModuleLoadData(module, code.as_ptr()))?;
        created(|function| api.hipModuleGetFunction(function, module, name.as_ptr()))
    }
}

fn allocate(api: &Api) -> Result<&'static Words, Error> {
    // SAFETY: the memory is aligned, large enough and never freed.
    unsafe {
        let memory = created(|memory| api.hipHostMalloc(memory, size_of::<Words>(), COHERENT))?;
        memory.cast::<Words>().write(Words::default());
        Ok(&*memory.cast())
    }
}

impl Hip {
    pub(super) fn new(api: &'static Api, code: Code, workload: Workload) -> Result<Self, Error> {
        let mut hip = Self {
            api,
            fill: load(api, code.fill, c"fill")?,
            spin: load(api, code.spin, c"spin")?,
            gate: allocate(api)?,
            cells: [allocate(api)?, allocate(api)?],
            // SAFETY: it has no precondition.
            stream: created(|stream| unsafe {
                api.hipStreamCreateWithFlags(stream, NON_BLOCKING)
            })?,
            recording: None,
        };
        if workload != Workload::Launch {
            hip.recording = Some(hip.record()?);
        }
        Ok(hip)
    }

    fn record(&self) -> Result<Recording, Error> {
        let api = self.api;
        let mut nodes = Vec::new();
        // SAFETY: the handles are live, and HIP copies the parameters.
        unsafe {
            let graph = created(|graph| api.hipGraphCreate(graph, 0))?;
            for _ in 0..LAUNCHES {
                let (after, count) = nodes.last().map_or((null(), 0), |last| (from_ref(last), 1));
                nodes.push(self.with_fill(Shape::Narrow, |fill| {
                    created(|node| api.hipGraphAddKernelNode(node, graph, after, count, fill))
                })?);
            }
            let exec = created(|exec| api.hipGraphInstantiateWithFlags(exec, graph, 0))?;
            Ok(Recording { exec, patched: patched().map(|index| nodes[index]).collect() })
        }
    }

    /// Describes a launch of `fill`, which stays within `count` cells.
    #[inline]
    fn with_fill<T>(&self, shape: Shape, then: impl FnOnce(&KernelNodeParams) -> T) -> T {
        let (count, pitch) = (shape.cells(), 0u32);
        let args = [arg(&self.cells[shape as usize]), arg(&count), arg(&pitch), arg(&pitch)];
        then(&KernelNodeParams {
            workgroup_size: [WORKGROUP, 1, 1],
            extra: null(),
            function: self.fill,
            workgroups: [shape.workgroups(), 1, 1],
            args: args.as_ptr(),
            shared_bytes: 0,
        })
    }

    /// # Safety
    ///
    /// The kernel must be sound to run with these parameters.
    #[inline]
    unsafe fn launch(&self, params: &KernelNodeParams) -> Result<(), Error> {
        let &KernelNodeParams { function, args, extra, shared_bytes, .. } = params;
        let ([x, y, z], [width, height, depth]) = (params.workgroups, params.workgroup_size);
        // SAFETY: the stream is live, and the caller promises the rest.
        unsafe {
            self.api.hipModuleLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes,
                self.stream,
                args,
                extra,
            )
        }
    }
}

impl Side for Hip {
    fn gate(&self) -> &Words {
        self.gate
    }

    fn cells(&self, shape: Shape) -> &Words {
        self.cells[shape as usize]
    }

    fn hold(&mut self) -> Result<(), Error> {
        let status = from_ref(self.gate).wrapping_byte_add(STATUS_OFFSET);
        let args = [arg(&self.gate), arg(&status), arg(&GATE_TIMEOUT_MS)];
        let spin = KernelNodeParams {
            workgroup_size: [1; 3],
            extra: null(),
            function: self.spin,
            workgroups: [1; 3],
            args: args.as_ptr(),
            shared_bytes: 0,
        };
        // SAFETY: `spin` touches only these two words.
        unsafe { self.launch(&spin) }
    }

    fn patch(&mut self, shape: Shape) -> Result<(), Error> {
        let Recording { exec, patched } = self.recording.as_ref().ok_or("there is no graph")?;
        patched.iter().try_for_each(|&node| {
            // SAFETY: the node is the graph's, and HIP copies the parameters.
            self.with_fill(shape, |fill| unsafe {
                self.api.hipGraphExecKernelNodeSetParams(*exec, node, fill)
            })
        })
    }

    fn submit(&mut self) -> Result<(), Error> {
        match &self.recording {
            // SAFETY: the graph and the stream are live.
            Some(recording) => unsafe { self.api.hipGraphLaunch(recording.exec, self.stream) },
            None => (0..LAUNCHES).try_for_each(|_| {
                // SAFETY: every buffer has the cells that `fill` is told of.
                self.with_fill(Shape::Narrow, |fill| unsafe { self.launch(fill) })
            }),
        }
    }

    fn synchronize(&mut self) -> Result<(), Error> {
        // SAFETY: the stream is live.
        unsafe { self.api.hipStreamSynchronize(self.stream) }
    }
}

impl Drop for Hip {
    fn drop(&mut self) {
        // SAFETY: this is the stream's last use.
        let _ = unsafe { self.api.hipStreamDestroy(self.stream) };
    }
}
