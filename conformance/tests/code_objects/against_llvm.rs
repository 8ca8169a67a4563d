//! What `aql kernels` reports equals what LLVM's own tools read from the same file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use aql_core::{AgentLimits, GfxProcessor, GfxTarget};
use hsa_backend::code_object::CodeObject;
use serde_json::{Value, json};

use crate::aql_kernels;

/// Our name for a number or flag, and the metadata's. One that is left out there is 0.
const FIELDS: &[(&str, &str)] = &[
    ("kernarg_size", ".kernarg_segment_size"),
    ("kernarg_align", ".kernarg_segment_align"),
    ("group_size", ".group_segment_fixed_size"),
    ("private_size", ".private_segment_fixed_size"),
    ("dynamic_stack", ".uses_dynamic_stack"),
    ("sgpr_count", ".sgpr_count"),
    ("vgpr_count", ".vgpr_count"),
    ("agpr_count", ".agpr_count"),
    ("sgpr_spill_count", ".sgpr_spill_count"),
    ("vgpr_spill_count", ".vgpr_spill_count"),
    ("wavefront_size", ".wavefront_size"),
    ("max_workgroup_size", ".max_flat_workgroup_size"),
    ("uniform_workgroups", ".uniform_work_group_size"),
];

fn tool(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn llvm(name: &str) -> Command {
    Command::new(format!(
        "{name}-{}",
        std::env::var("LLVM").expect("LLVM names the tools' version")
    ))
}

fn build(folder: &Path, version: u32, target: &str) -> PathBuf {
    let object = folder.join("object");
    let file = folder.join(format!("{version}-{target}").replace(':', "_"));
    // Version 3 is gone from later compilers.
    tool(
        (if version == 3 { Command::new("clang-15") } else { llvm("clang") })
            .args(["-c", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O1"])
            .args([format!("-mcpu={target}"), format!("-mcode-object-version={version}")])
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/code_objects/varied.cl"))
            .arg("-o")
            .arg(&object),
    );
    tool(llvm("ld.lld").arg("-shared").arg(object).arg("-o").arg(&file));
    file
}

type Map = BTreeMap<String, String>;

/// Each kernel's fields and arguments in the YAML of `--notes`. A list of numbers is joined by commas.
fn noted_kernels(notes: &str) -> Vec<(Map, Vec<Map>)> {
    let mut kernels = Vec::<(Map, Vec<Map>)>::new();
    let mut last_key = "";
    let body = notes.lines().skip_while(|line| *line != "amdhsa.kernels:").skip(1);
    for line in body.take_while(|line| line.starts_with(' ')) {
        let text = line.trim_start_matches([' ', '-']);
        let depth = line.len() - text.len();
        let opens = line.trim_start().starts_with('-');
        if opens && depth == 4 {
            kernels.push(Default::default());
        }
        let (fields, args) = kernels.last_mut().unwrap();
        let Some((key, value)) = text.split_once(':') else {
            fields.get_mut(last_key).unwrap().extend([text, ","]);
            continue;
        };
        if opens && depth > 4 {
            args.push(Map::new());
        }
        let map = if depth == 4 { fields } else { args.last_mut().unwrap() };
        map.insert(key.into(), value.trim().into());
        last_key = key;
    }
    kernels
}

#[test]
#[ignore = "needs clang and LLVM; `.ci/run rocr` runs it"]
fn every_field_equals_what_llvm_readelf_shows() {
    let folder = tempfile::tempdir().unwrap();
    let mut seen_set = BTreeSet::<&str>::new();
    for (version, target) in [
        (3, "gfx803"),
        (3, "gfx90a:sramecc+:xnack-"),
        (4, "gfx906:xnack-"),
        (4, "gfx1100"),
        (5, "gfx803"),
        (5, "gfx908"),
        (5, "gfx942:sramecc+:xnack-"),
        (6, "gfx1201"),
        (6, "gfx9-generic"),
    ] {
        let file = build(folder.path(), version, target);
        let notes = tool(llvm("llvm-readelf").args(["--notes", "--dyn-syms"]).arg(&file));
        let ours: Vec<Value> =
            serde_json::from_slice(&aql_kernels(&file, &["--format", "json"]).stdout).unwrap();
        let theirs = noted_kernels(&notes);
        assert_eq!((ours.len(), theirs.len()), (4, 4));

        for (ours, (fields, args)) in ours.iter().zip(&theirs) {
            let context = format!("{} as version {version} for {target}", fields[".name"]);
            let number = |text: &str| {
                text.replace("true", "1").replace("false", "0").parse::<u64>().unwrap()
            };
            assert_eq!(
                (&ours["name"], &ours["symbol"]),
                (&json!(fields[".name"]), &json!(fields[".symbol"]))
            );
            assert_eq!(
                (&ours["version"], &ours["target"]),
                (&json!(version), &json!(format!("amdgcn-amd-amdhsa--{target}")))
            );
            for (our_name, their_name) in FIELDS {
                let expected = fields.get(*their_name).map_or(0, |text| number(text));
                assert_eq!(
                    number(&ours[our_name].to_string()),
                    expected,
                    "{our_name} of {context}"
                );
                seen_set.extend((expected != 0).then_some(*our_name));
            }
            let required = fields
                .get(".reqd_workgroup_size")
                .map(|list| Vec::from_iter(list.split_terminator(',').map(number)));
            assert_eq!(ours["required_workgroup_size"], json!(required), "{context}");

            let arg = |arg: &Map| {
                let mut value = json!({"offset": number(&arg[".offset"]), "size": number(&arg[".size"]), "kind": arg[".value_kind"]});
                if let Some(alignment) = arg.get(".pointee_align") {
                    value["pointee_align"] = json!(number(alignment));
                }
                value
            };
            assert_eq!(ours["args"], Value::from_iter(args.iter().map(arg)), "{context}");

            let mut rows = notes.lines().map(|line| Vec::from_iter(line.split_whitespace()));
            let symbol = rows
                .find(|row| row.len() == 8 && row[3] == "FUNC" && row[7] == fields[".name"])
                .unwrap();
            assert_eq!(ours["code_size"], number(symbol[2]), "{context}");
        }
    }
    assert_eq!(seen_set.len(), FIELDS.len(), "only these were ever other than 0: {seen_set:?}");
}

#[test]
#[ignore = "needs clang and LLVM; `.ci/run rocr` runs it"]
fn a_real_bundle_gives_its_most_specific_entry() {
    let folder = tempfile::tempdir().unwrap();
    let targets = ["gfx9-generic", "gfx906", "gfx942:xnack+", "gfx942:xnack-"];
    let ids = targets.map(|target| format!("hipv4-amdgcn-amd-amdhsa--{target}")).join(",");
    let inputs =
        targets.map(|target| format!("--input={}", build(folder.path(), 6, target).display()));
    let bundle = |options: &[&str]| {
        let file = folder.path().join("bundle");
        let mut bundler = llvm("clang-offload-bundler");
        bundler.args([
            "--type=o",
            "--input=/dev/null",
            &format!("--targets=host-x86_64-unknown-linux-gnu-,{ids}"),
        ]);
        tool(bundler.args(&inputs).args(options).arg(format!("--output={}", file.display())));
        std::fs::read(file).unwrap()
    };

    for file in [bundle(&[]), bundle(&["--compress"])] {
        for (isa, chosen) in [
            ("gfx906:xnack-", "gfx906"),
            ("gfx900", "gfx9-generic"),
            ("gfx942:sramecc+:xnack+", "gfx942:xnack+"),
        ] {
            let code = CodeObject::select(&file, isa).unwrap();
            assert_eq!(code.target().as_str(), format!("amdgcn-amd-amdhsa--{chosen}"));
        }
    }
}

#[test]
#[ignore = "needs clang and LLVM; `.ci/run rocr` runs it"]
fn the_table_of_gpus_equals_what_clang_emits_and_refuses() {
    let folder = tempfile::tempdir().unwrap();
    let compile = |processor: &str, source: &str| {
        std::fs::write(folder.path().join("k.cl"), source).unwrap();
        let mut clang = llvm("clang");
        clang.current_dir(&folder).args([
            "-c",
            "-target",
            "amdgcn-amd-amdhsa",
            "-nogpulib",
            "-O1",
            "k.cl",
        ]);
        String::from_utf8(clang.arg(format!("-mcpu={processor}")).output().unwrap().stderr).unwrap()
    };
    let listing =
        llvm("clang").args(["-target", "amdgcn-amd-amdhsa", "--print-supported-cpus"]).output();
    let listing = String::from_utf8(listing.unwrap().stderr).unwrap();
    let names: Vec<_> = listing.split_whitespace().filter(|word| word.starts_with("gfx")).collect();
    assert!(names.len() > 50, "{listing}");

    for name in names {
        let row = GfxProcessor::from_name(name).unwrap_or_else(|| panic!("{name} has no row"));
        assert_eq!(compile(name, "kernel void k(void) {}"), "");
        let object = std::fs::read(folder.path().join("k.o")).unwrap();
        // These are the first two bytes of e_flags. A feature that is there may be either on or off.
        assert_eq!(GfxProcessor::from_elf_machine(object[48]), Some(row));
        let features =
            [("sramecc", 4), ("xnack", 1)].into_iter().filter(|(_, bit)| object[49] & bit != 0);
        assert_eq!(row.features(), Vec::from_iter(features.map(|(feature, _)| feature)), "{name}");

        let Ok(gpu) = name.parse::<GfxTarget>() else { continue };
        assert!(
            gpu.major() < 9 || aql_kernels::code_object(name).is_some(),
            "no kernels for {name}"
        );
        let notes = tool(llvm("llvm-readelf").arg("--notes").arg(folder.path().join("k.o")));
        assert!(notes.contains(&format!(".wavefront_size: {}", gpu.default_wave_size())), "{name}");
        let refusals = compile(
            name,
            "kernel void in_group(global int *i) { local volatile char a[1 << 20]; a[*i] = 1; }
             kernel void in_private(global int *i) { volatile char a[1 << 27]; a[*i] = 1; }",
        );
        let limits = AgentLimits::for_target(gpu);
        for expected in [
            format!("limit ({}) in 'in_group'", limits.group_segment_max_size),
            format!("limit ({}) in function 'in_private'", limits.private_segment_max_size),
        ] {
            assert!(refusals.contains(&expected), "{name}: {refusals:?} lacks {expected:?}");
        }
    }
}
