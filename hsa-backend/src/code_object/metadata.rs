//! What a code object says of itself, in the MessagePack maps of its notes.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use aql_core::kernarg::ArgSpec;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::elf::Elf;
use super::{CodeObjectError, KernelInfo, KernelRole, Target, Version};

/// What a code object says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// What it was built for.
    pub target: Target,
    /// The version of its format.
    pub version: Version,
    /// Its kernels, in the order in which it lists them.
    pub kernels: Vec<KernelInfo>,
    pub(super) loaded_size: u64,
}

impl Metadata {
    pub(super) fn read(file: &[u8]) -> Result<Self, CodeObjectError> {
        let elf = Elf::parse(file)?;
        let mut stated_target = None;
        let mut kernels = Vec::new();
        // The linker leaves one note for each object file that went in.
        for note in &elf.metadata {
            let note: Note = from_message_pack(note)
                .map_err(|cause| CodeObjectError::malformed(format!("in its metadata, {cause}")))?;
            stated_target = stated_target.or(note.target);
            let formats = note.printf_formats.into();
            for kernel in note.kernels {
                kernels.push(kernel.into_info(&elf.function_sizes, &formats)?);
            }
        }
        let target = Target::of_code_object(stated_target, elf.flags, elf.version)?;
        Ok(Self { target, version: elf.version, kernels, loaded_size: elf.loaded_size })
    }
}

pub(super) fn from_message_pack<T: DeserializeOwned>(
    bytes: &[u8],
) -> Result<T, rmp_serde::decode::Error> {
    /// Real metadata nests five deep. The limit keeps a crafted file from overflowing the stack.
    const MAX_DEPTH: usize = 16;

    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader)
}

#[derive(Deserialize)]
struct Note {
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Kernel>,
    /// They need not be UTF-8.
    #[serde(rename = "amdhsa.printf", default)]
    printf_formats: Vec<CString>,
}

#[derive(Deserialize)]
struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".args", default)]
    args: Vec<Arg>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_size: u32,
    #[serde(rename = ".kernarg_segment_align")]
    kernarg_align: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    group_size: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    private_size: u32,
    #[serde(rename = ".sgpr_count")]
    sgpr_count: u32,
    #[serde(rename = ".vgpr_count")]
    vgpr_count: u32,
    #[serde(rename = ".agpr_count", default)]
    agpr_count: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    sgpr_spill_count: u32,
    #[serde(rename = ".vgpr_spill_count", default)]
    vgpr_spill_count: u32,
    #[serde(rename = ".wavefront_size")]
    wavefront_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    required_workgroup_size: Option<[u32; 3]>,
    #[serde(rename = ".uniform_work_group_size", default)]
    uniform_workgroups: Flag,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
    #[serde(rename = ".cluster_dims")]
    cluster_dims: Option<[u32; 3]>,
    #[serde(rename = ".kind", default)]
    role: KernelRole,
}

/// LLVM documents a Boolean and writes an integer.
#[derive(Deserialize)]
#[serde(untagged)]
enum Flag {
    Boolean(bool),
    Integer(u32),
}

impl Flag {
    fn is_set(&self) -> bool {
        matches!(self, Self::Boolean(true) | Self::Integer(1..))
    }
}

impl Default for Flag {
    fn default() -> Self {
        Self::Boolean(false)
    }
}

#[derive(Deserialize)]
struct Arg {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
    #[serde(rename = ".pointee_align")]
    pointee_align: Option<u32>,
    #[serde(rename = ".address_space")]
    address_space: Option<String>,
    #[serde(rename = ".actual_access")]
    actual_access: Option<String>,
    #[serde(rename = ".is_const", default)]
    is_const: Flag,
}

impl Arg {
    /// What the compiler has found counts for more than what the source declares.
    fn is_read_only(&self) -> bool {
        match self.actual_access.as_deref() {
            Some(access) => access == "read_only",
            None => self.is_const.is_set() || self.address_space.as_deref() == Some("constant"),
        }
    }
}

impl Kernel {
    fn into_info(
        self,
        function_sizes: &HashMap<&[u8], u64>,
        printf_formats: &Arc<[CString]>,
    ) -> Result<KernelInfo, CodeObjectError> {
        let refuse =
            |what| CodeObjectError::malformed(format!("kernel {:?} has {what}", self.name));
        if !self.kernarg_align.is_power_of_two() {
            return Err(refuse(format!("a kernarg alignment of {}", self.kernarg_align)));
        }
        let spec = |arg: &Arg| match arg.kind.parse() {
            Ok(kind) => Ok(ArgSpec::new(arg.offset, arg.size, kind)
                .with_pointee_align(arg.pointee_align.unwrap_or(1))),
            Err(_) => Err(refuse(format!("an argument of the unknown kind {:?}", arg.kind))),
        };
        let function = self.symbol.strip_suffix(".kd").unwrap_or(&self.name);
        let args: Vec<_> = self.args.iter().map(spec).collect::<Result<_, _>>()?;
        let explicit = self.args.iter().zip(&args).filter(|(_, spec)| !spec.kind.is_hidden());
        let read_only = explicit.enumerate().filter(|(_, (arg, _))| arg.is_read_only());
        Ok(KernelInfo {
            read_only_args: read_only.map(|(position, _)| position).collect(),
            args,
            code_size: function_sizes.get(function.as_bytes()).copied().unwrap_or(0),
            name: self.name,
            symbol: self.symbol,
            kernarg_size: self.kernarg_size,
            kernarg_align: self.kernarg_align,
            group_size: self.group_size,
            private_size: self.private_size,
            sgpr_count: self.sgpr_count,
            vgpr_count: self.vgpr_count,
            agpr_count: self.agpr_count,
            sgpr_spill_count: self.sgpr_spill_count,
            vgpr_spill_count: self.vgpr_spill_count,
            wavefront_size: self.wavefront_size,
            max_workgroup_size: self.max_workgroup_size,
            // An assembler writes zeros for "any".
            required_workgroup_size: self.required_workgroup_size.filter(|size| *size != [0; 3]),
            uniform_workgroups: self.uniform_workgroups.is_set(),
            dynamic_stack: self.dynamic_stack,
            cluster_dims: self.cluster_dims.filter(|size| *size != [0; 3]),
            printf_formats: Arc::clone(printf_formats),
            role: self.role,
        })
    }
}
