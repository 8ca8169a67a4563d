//! Compiles the C in `kernels` for each model and for the host, and compares the results.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;

use aql_core::Geometry;
use aql_shader::Model;
use aql_shader::internals::{instructions, opcodes};
use fastrand::Rng;
use half::f16;
use hsa_backend::code_object::CodeObject;

use crate::machine::Flat;
use crate::tools::{run, tool};
use crate::{against_llvm, faults};

// As in `case.h`.
const ITEMS: usize = 2048;
const GROUP: u32 = 128;
const UNIFORM_ITEMS: u32 = 128;
const OUTPUT_BYTES: usize = 8 * (ITEMS + 4 * ITEMS);

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shader/kernels");
const FLAGS: &str = "-fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno -w";
const PRELOAD: &str = "-O2 -mllvm -amdgpu-kernarg-preload-count=3";
const FLUSH: [&str; 2] =
    ["-O0 -fdenormal-fp-math=preserve-sign", "-O2 -fdenormal-fp-math=preserve-sign"];

/// Each source, and the ways in which it is compiled.
const BUILDS: &[(&str, &[&str])] = &[
    ("arithmetic.c", &["-O0", "-O2"]),
    ("programs.c", &["-O0", "-O2", "-O2 -mcode-object-version=4", PRELOAD]),
    ("flushed.c", &FLUSH),
    ("lane_opcodes.c", &["-O2"]),
    ("memory_opcodes.c", &["-O2"]),
    ("scalar_opcodes.c", &["-O2"]),
    ("vector_opcodes.c", &["-O2"]),
];

fn integer(random: &mut Rng) -> u64 {
    let near_power = (1_u64 << random.choice([0, 7, 8, 15, 16, 23, 24, 31, 32, 63]).unwrap()) - 1;
    let magnitude = match random.u8(..4) {
        0 => near_power + random.u64(..3),
        1 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    };
    if random.bool() { magnitude } else { magnitude.wrapping_neg() }
}

/// The bits of a float with these field widths. A NaN is always a quiet one.
fn float(random: &mut Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (top, full) = ((1_u64 << exponent_bits) - 1, (1_u64 << fraction_bits) - 1);
    let exponent = match random.u8(..6) {
        0 => random.choice([0, 0, 1, 2, top - 2, top - 1, top]).unwrap(),
        1 | 2 => random.u64(..top),
        3 => (top / 2 + random.u64(..66)).min(top),
        _ => top / 2 - 3 + random.u64(..6),
    };
    let fraction = match random.u8(..4) {
        0 => random.choice([0, 0, 1, full, full / 2 + 1]).unwrap(),
        1 => random.u64(..) << random.u32(..fraction_bits) & full,
        _ => random.u64(..=full),
    };
    let quiet = u64::from(exponent == top && fraction != 0) << (fraction_bits - 1);
    (random.u64(..2) << exponent_bits | exponent) << fraction_bits | fraction | quiet
}

/// An array of `case.h`'s `Input`. Now and then, an item's first two values of a type are equal.
fn inputs(seed: u64) -> Vec<u8> {
    type Generator = fn(&mut Rng) -> u64;
    let types: [(usize, Generator); 4] = [
        (size_of::<u64>(), integer),
        (size_of::<f64>(), |random| float(random, 11, 52)),
        (size_of::<f32>(), |random| float(random, 8, 23)),
        (size_of::<f16>(), |random| float(random, 5, 10)),
    ];
    let mut random = Rng::with_seed(seed);
    let mut bytes = Vec::new();
    for _ in 0..ITEMS {
        for (size, generate) in types {
            let [first, second, third] = std::array::from_fn(|_| generate(&mut random));
            let second = if random.u8(..16) == 0 { first } else { second };
            for value in [first, second, third] {
                bytes.extend(&value.to_le_bytes()[..size]);
            }
        }
        bytes.resize(bytes.len().next_multiple_of(8), 0);
    }
    bytes
}

fn compile(source: &str, flags: &str, output: &Path) {
    let mut clang = tool("clang");
    clang.current_dir(SOURCES).arg(source).args(FLAGS.split(' ')).args(flags.split(' '));
    run(clang.arg("-o").arg(output), &[]);
}

/// Each case's output, by its name.
fn on_host(program: &Path, inputs: &[u8]) -> HashMap<String, Vec<u8>> {
    let outputs = run(&mut Command::new(program), inputs);
    let cases = outputs.chunks(64 + OUTPUT_BYTES).map(|case| case.split_at(64));
    let name = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
    cases.map(|(bytes, output)| (name(bytes), output.to_vec())).collect()
}

#[derive(Default)]
struct Findings {
    differences: Vec<String>,
    opcodes: BTreeSet<&'static str>,
    runs: usize,
}

impl Findings {
    fn compare(
        &mut self,
        build: &str,
        (model, file): (Model, &[u8]),
        inputs: &[u8],
        expected: &HashMap<String, Vec<u8>>,
    ) {
        let mut machine = Flat::default();
        let find = machine.load(file);
        let input = machine.add(inputs).get();
        let output = machine.add(&[0; OUTPUT_BYTES]);
        let kernargs = [input, output.get(), output.get() + 8 * ITEMS as u64].map(u64::to_le_bytes);
        // Kernels that make calls also read hidden arguments, but do not use them.
        let kernargs = [kernargs.as_flattened(), &[0; 256]].concat();

        for kernel in CodeObject::parse(file).unwrap()[0].kernels() {
            let name = &kernel.name;
            let geometry = match name.starts_with("uniform") {
                true => Geometry::from_workgroups([UNIFORM_ITEMS], [1]),
                false => Geometry::from_work_items([ITEMS as u64], [GROUP]),
            };
            machine.at(output, OUTPUT_BYTES).unwrap().fill(0);
            let launch = machine.launch(model, find(name), geometry.unwrap(), &kernargs);
            let difference = match machine.run(launch) {
                Ok(execution) => {
                    self.opcodes.extend(instructions(&execution).map(|each| each.name()));
                    first_difference(
                        machine.at(output, OUTPUT_BYTES).unwrap(),
                        &expected[name],
                        inputs,
                    )
                }
                Err(fault) => Some(fault.to_string()),
            };
            self.differences.extend(difference.map(|what| format!("{build} {name}: {what}")));
            self.runs += 1;
        }
    }
}

fn first_difference(ours: &[u8], hosts: &[u8], inputs: &[u8]) -> Option<String> {
    let words = |bytes: &[u8]| {
        bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect::<Vec<_>>()
    };
    let (ours, hosts) = (words(ours), words(hosts));
    let at = (0..ours.len()).find(|&at| ours[at] != hosts[at])?;
    let input = inputs.chunks(inputs.len() / ITEMS).nth(at).map(words);
    Some(format!(
        "word {at} is {:#x}, and {:#x} on the host; input {input:x?}",
        ours[at], hosts[at]
    ))
}

/// `SEEDS` sets how many sets of inputs are tried.
#[test]
#[ignore = "needs clang"]
fn compiled_c_gives_what_it_gives_on_the_host_and_runs_every_opcode() {
    let seeds = std::env::var("SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let (host, object) = (folder.path().join("host"), folder.path().join("object"));
    let mut findings = Findings::default();
    for (source, ways) in BUILDS {
        compile(source, "host.c -O1 -fexcess-precision=16 -pthread -lm", &host);
        let inputs: Vec<_> = (0..seeds).map(inputs).collect();
        let expected: Vec<_> = inputs.iter().map(|inputs| on_host(&host, inputs)).collect();
        for (&model, way) in
            Model::ALL.iter().flat_map(|model| ways.iter().map(move |way| (model, way)))
        {
            compile(
                source,
                &format!("-target amdgcn-amd-amdhsa -mcpu={model} -nogpulib {way}"),
                &object,
            );
            let file = std::fs::read(&object).unwrap();
            against_llvm::assert_agrees_on(model, [&*file]);
            for (inputs, expected) in inputs.iter().zip(&expected) {
                findings.compare(&format!("{model} {way}"), (model, &file), inputs, expected);
            }
        }
    }
    let Findings { differences, opcodes: mut reached, runs } = findings;
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));

    // C on the host has no counterpart of these.
    reached.extend(faults::check_clocks_interrupts_and_traps());
    let table: BTreeSet<_> = Model::ALL.iter().copied().flat_map(opcodes).collect();
    let never_run: Vec<_> = table.difference(&reached).collect();
    assert!(never_run.is_empty(), "no test runs {never_run:?}");
    println!("{runs} runs of kernels agree with the host, and use all {} opcodes", table.len());
}
