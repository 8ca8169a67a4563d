//! Checks a launch against what its kernel was compiled for.

use std::collections::BTreeSet;

use aql_core::GfxTarget;
use hsa_backend::code_object::{Bundles, CodeObjectError, KernelInfo, Target};

use super::packet::LoggedPacket;
use super::suspects::name_key;
use crate::dump::log::Field;

/// The kernels that incidents name, in each form that the files have them in.
#[derive(Debug, Default)]
pub(super) struct Code {
    targets: BTreeSet<Target>,
    kernels: Vec<(Target, KernelInfo)>,
}

impl Code {
    pub(super) fn add(&mut self, file: &[u8], wanted: &[&str]) -> Result<(), CodeObjectError> {
        let wanted: BTreeSet<_> = wanted.iter().map(|name| name_key(name)).collect();
        let mut result = Err(CodeObjectError::EmptyBundle);
        for bundle in Bundles::new(file)? {
            for entry in bundle?.entries() {
                // Beside machine code there may be bitcode, or code for other makers' devices.
                let metadata = match entry.metadata() {
                    Ok(metadata) => metadata,
                    Err(error) => {
                        result = result.or(Err(error));
                        continue;
                    }
                };
                result = Ok(());
                self.targets.insert(metadata.target.clone());
                let kernels = metadata
                    .kernels
                    .iter()
                    .filter(|kernel| wanted.contains(&name_key(&kernel.name)));
                self.kernels
                    .extend(kernels.map(|kernel| (metadata.target.clone(), kernel.clone())));
            }
        }
        result
    }

    pub(super) fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    /// The GPUs that the files are built for, if `gfx` is not among them.
    pub(super) fn other_targets(&self, gfx: GfxTarget) -> Option<String> {
        let names: Vec<_> = self.targets.iter().map(Target::as_str).collect();
        (!self.targets.iter().any(|target| target.runs_on(&gfx.to_string())))
            .then(|| names.join(", "))
    }

    /// Each build of the kernel that may be the one that ran.
    pub(super) fn builds(&self, name: &str, gfx: Option<GfxTarget>) -> Vec<&KernelInfo> {
        let name = name_key(name);
        let runs = |target: &Target| gfx.is_none_or(|gfx| target.runs_on(&gfx.to_string()));
        let builds = self
            .kernels
            .iter()
            .filter(|(target, kernel)| runs(target) && name_key(&kernel.name) == name);
        builds.map(|(_, kernel)| kernel).collect()
    }
}

/// How the packet does not fit the kernel, each as a clause.
pub(super) fn mismatches(packet: &LoggedPacket, kernel: &KernelInfo) -> Vec<String> {
    let mut found = Vec::new();
    if let Some(workgroup) = packet.sizes(Field::Workgroup) {
        let size = workgroup.into_iter().fold(1, u64::saturating_mul);
        let most = kernel.max_workgroup_size;
        if size > most.into() {
            found.push(format!(
                "its workgroup has {size} work-items, but the kernel is compiled for at most {most}"
            ));
        }
        if let Some(required) =
            kernel.required_workgroup_size.filter(|sizes| sizes.map(u64::from) != workgroup)
        {
            found.push(format!(
                "its workgroup is {workgroup:?}, but the kernel requires {required:?}"
            ));
        }
        let is_partial = |grid: &[u64; 3]| {
            grid.iter().zip(workgroup).any(|(size, step)| !size.is_multiple_of(step))
        };
        if let Some(grid) =
            packet.sizes(Field::Grid).filter(|grid| kernel.uniform_workgroups && is_partial(grid))
        {
            found.push(format!("its grid of {grid:?} leaves a partial workgroup, which the kernel is not compiled for"));
        }
    }
    let segments = [
        ("group", Field::GroupSize, kernel.group_size),
        ("private", Field::PrivateSize, kernel.private_size),
    ];
    for (segment, field, needed) in segments {
        if let Some(given) = packet.number(field).filter(|&given| given < needed.into()) {
            found.push(format!(
                "it gives {given} bytes of {segment} memory, but the kernel needs {needed}"
            ));
        }
    }
    if kernel.kernarg_size > 0 && packet.number(Field::Kernarg) == Some(0) {
        found.push(format!(
            "it has no kernargs, but the kernel takes {} bytes of them",
            kernel.kernarg_size
        ));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dump::lines::Lines;
    use crate::dump::{Encoding, log};

    #[test]
    fn each_demand_of_a_kernel_is_checked() {
        let fields =
            "grid=[100, 1, 1], workgroup=[64, 1, 1], private_seg_size=16, group_seg_size=32";
        let mut lines = Lines::new(fields.as_bytes(), Encoding::UTF_8);
        let packet = log::trimmed_entry_at(&mut lines, 0).unwrap().into();
        let check = |change: fn(&mut KernelInfo)| {
            let mut kernel = KernelInfo::new("step");
            change(&mut kernel);
            mismatches(&packet, &kernel).join("; ")
        };
        assert_eq!(check(|kernel| kernel.group_size = 32), "");
        assert_eq!(check(|kernel| kernel.max_workgroup_size = 64), "");
        assert!(check(|kernel| kernel.group_size = 33).contains("32 bytes of group"));
        assert!(check(|kernel| kernel.private_size = 17).contains("16 bytes of private"));
        assert!(check(|kernel| kernel.max_workgroup_size = 63).contains("at most 63"));
        assert!(
            check(|kernel| kernel.required_workgroup_size = Some([8, 8, 1])).contains("[8, 8, 1]")
        );
        assert!(check(|kernel| kernel.uniform_workgroups = true).contains("partial workgroup"));
    }
}
