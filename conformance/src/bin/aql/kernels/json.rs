//! The listing for programs: one array, written an element at a time.

use std::collections::BTreeMap;
use std::io::{self, Write};

use aql_core::kernarg::{ArgKind, ArgSpec};
use hsa_backend::code_object::{Metadata, Target};
use serde::Serialize;

use super::listing::{Kernel, Listing, Origin, Totals};
use crate::cli::{self, Exit};

pub(super) struct Json<W> {
    out: W,
    is_open: bool,
}

impl<W: Write> Json<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out, is_open: false }
    }

    fn element(&mut self, element: &impl Serialize) -> io::Result<()> {
        self.out.write_all(if self.is_open { b"," } else { b"[" })?;
        self.is_open = true;
        cli::write_json(&mut self.out, element)
    }
}

impl<W: Write> Listing for Json<W> {
    fn kernels(
        &mut self,
        origin: Origin<'_>,
        code: &Metadata,
        kernels: &[Kernel<'_>],
    ) -> io::Result<()> {
        kernels.iter().try_for_each(|kernel| self.element(&JsonKernel::new(origin, code, kernel)))
    }

    fn targets(&mut self, file: &str, targets: &BTreeMap<Target, Totals>) -> io::Result<()> {
        targets.iter().try_for_each(|(target, &Totals { code_objects, kernels })| {
            self.element(&JsonTarget { file, target: target.as_str(), code_objects, kernels })
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// An empty array would say that there are no kernels, so a run that only failed prints nothing.
    fn finish(&mut self, exit: Exit) -> io::Result<()> {
        if self.is_open {
            writeln!(self.out, "]")?;
        } else if exit == Exit::Success {
            writeln!(self.out, "[]")?;
        }
        self.flush()
    }
}

#[derive(Serialize)]
struct JsonTarget<'a> {
    file: &'a str,
    target: &'a str,
    code_objects: usize,
    kernels: usize,
}

#[derive(Serialize)]
struct JsonKernel<'a> {
    name: &'a str,
    symbol: &'a str,
    target: &'a str,
    version: u32,
    kernarg_size: u32,
    kernarg_align: u32,
    group_size: u32,
    private_size: u32,
    dynamic_stack: bool,
    sgpr_count: u32,
    vgpr_count: u32,
    agpr_count: u32,
    sgpr_spill_count: u32,
    vgpr_spill_count: u32,
    code_size: u64,
    wavefront_size: u32,
    max_workgroup_size: u32,
    required_workgroup_size: Option<[u32; 3]>,
    uniform_workgroups: bool,
    args: Vec<JsonArg>,
    cluster_dims: Option<[u32; 3]>,
    demangled_name: &'a str,
    file: &'a str,
    bundle: usize,
}

#[derive(Serialize)]
struct JsonArg {
    offset: u32,
    size: u32,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pointee_align: Option<u32>,
}

impl<'a> JsonKernel<'a> {
    fn new(origin: Origin<'a>, code: &'a Metadata, listed: &'a Kernel<'_>) -> Self {
        let kernel = listed.info;
        let arg = |arg: &ArgSpec| JsonArg {
            offset: arg.offset,
            size: arg.size,
            kind: arg.kind.name(),
            pointee_align: (arg.kind == ArgKind::DynamicSharedPointer).then_some(arg.pointee_align),
        };
        Self {
            name: &kernel.name,
            symbol: &kernel.symbol,
            target: code.target.as_str(),
            version: code.version.number(),
            kernarg_size: kernel.kernarg_size,
            kernarg_align: kernel.kernarg_align,
            group_size: kernel.group_size,
            private_size: kernel.private_size,
            dynamic_stack: kernel.dynamic_stack,
            sgpr_count: kernel.sgpr_count,
            vgpr_count: kernel.vgpr_count,
            agpr_count: kernel.agpr_count,
            sgpr_spill_count: kernel.sgpr_spill_count,
            vgpr_spill_count: kernel.vgpr_spill_count,
            code_size: kernel.code_size,
            wavefront_size: kernel.wavefront_size,
            max_workgroup_size: kernel.max_workgroup_size,
            required_workgroup_size: kernel.required_workgroup_size,
            uniform_workgroups: kernel.uniform_workgroups,
            args: kernel.args.iter().map(arg).collect(),
            cluster_dims: kernel.cluster_dims,
            demangled_name: listed.demangled_name(),
            file: origin.file,
            bundle: origin.bundle,
        }
    }
}
