//! The decoder against `llvm-mc`. What we print must assemble to what LLVM's own text does.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use aql_shader::Model;
use aql_shader::internals::{DecodeError, Instruction};
use hsa_backend::code_object::CodeObject;

use crate::tools::{output, run, tool, variable};

fn llvm_mc(model: Model) -> std::process::Command {
    let mut command = tool("llvm-mc");
    command.args(["-triple=amdgcn-amd-amdhsa", "-show-encoding", &format!("-mcpu={model}")]);
    command
}

/// Each instruction's text and bytes in what `llvm-mc` printed.
fn listed(listing: &[u8]) -> Vec<(String, Vec<u8>)> {
    let lines = str::from_utf8(listing).unwrap().lines();
    let byte = |text: &str| u8::from_str_radix(&text[2..], 16).unwrap();
    (lines.filter_map(|line| line.strip_suffix(']')?.split_once("; encoding: [")))
        .map(|(text, bytes)| (text.trim().into(), bytes.split(',').map(byte).collect()))
        .collect()
}

/// The distinct instructions of a code object, as LLVM reads them.
fn disassembled(file: &[u8]) -> Vec<(Vec<u8>, String)> {
    let mut copy = tempfile::NamedTempFile::new().unwrap();
    copy.write_all(file).unwrap();
    let listing = run(tool("llvm-objdump").arg("-d").arg(copy.path()), &[]);
    let lines = str::from_utf8(&listing).unwrap().lines();
    let instruction = |(text, comment): (&str, &str)| {
        let words = comment.split_whitespace().skip(1);
        let words = words.map_while(|word| u32::from_str_radix(word, 16).ok());
        (words.flat_map(u32::to_le_bytes).collect(), text.trim().to_owned())
    };
    lines.filter_map(|line| line.split_once("//")).map(instruction).collect()
}

/// Gives how many distinct instructions the code objects have.
pub(crate) fn assert_agrees_on<'a>(
    model: Model,
    files: impl IntoIterator<Item = &'a [u8]>,
) -> usize {
    let mut listing: BTreeMap<_, _> = files.into_iter().flat_map(disassembled).collect();
    // Zeros pad the space between functions.
    listing.remove(&vec![0; 4]);
    assert!(!listing.is_empty());
    let mut refused = BTreeSet::new();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for (bytes, text) in &listing {
        let mnemonic = text.split(' ').next().unwrap();
        match Instruction::decode(model, bytes) {
            Ok(instruction) => {
                assert_eq!(instruction.size(), bytes.len(), "{text}");
                ours.push(instruction.to_string());
                // We do not mark the literals that could have been inline constants.
                theirs.push(text.replace(" lit(", " ("));
            }
            // HIP has kernels for images and cooperative launches.
            Err(DecodeError::Image { name } | DecodeError::GlobalWaveSync { name }) => {
                assert_eq!(name, mnemonic);
            }
            Err(_) => drop(refused.insert(mnemonic)),
        }
    }
    assert!(refused.is_empty(), "{model} refuses {refused:?}");

    let [our_code, their_code] = [&ours, &theirs]
        .map(|lines| listed(&run(&mut llvm_mc(model), lines.join("\n").as_bytes())));
    assert_eq!((our_code.len(), their_code.len()), (ours.len(), ours.len()));
    let differing = (0..ours.len()).filter(|&at| our_code[at].1 != their_code[at].1);
    let differing: Vec<_> = differing.map(|at| (&ours[at], &theirs[at])).take(20).collect();
    assert!(differing.is_empty(), "{model}, ours and LLVM's: {differing:#?}");
    ours.len()
}

#[test]
#[ignore = "needs LLVM"]
fn the_suites_kernels_decode_as_llvm_decodes_them() {
    for &model in Model::ALL {
        assert_agrees_on(model, aql_kernels::code_object(&model.to_string()));
    }
}

/// `DEVICE_CODE` lists files with code for each model, with a colon between them.
#[test]
#[ignore = "needs LLVM, and HIP's and rocRAND's kernels"]
fn amds_kernels_decode_as_llvm_decodes_them() {
    let mut objects = Vec::new();
    for path in variable("DEVICE_CODE").split(':') {
        objects.extend(CodeObject::parse(&std::fs::read(path).unwrap()).unwrap());
    }
    for &model in Model::ALL {
        let is_ours =
            |object: &&CodeObject| object.target().to_string().contains(&model.to_string());
        let count = assert_agrees_on(model, objects.iter().filter(is_ours).map(CodeObject::bytes));
        println!("{model}: {count} distinct instructions agree");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn matrix_and_image_instructions_are_refused_by_llvms_name() {
    for &model in Model::ALL {
        let matrix = (0..128_u64).map(|number| 0x0402_0100_d380_0000 | number << 16);
        let image = (0..128_u64).map(|number| 0xf000_0100 | number << 18);
        let text = |code: u64| format!("{:?}\n", code.to_le_bytes());
        let input: String = matrix.chain(image).map(text).collect();
        let listing = listed(&output(llvm_mc(model).arg("-disassemble"), input.as_bytes()).stdout);
        let mut count = 0;
        for (text, bytes) in listing {
            let name = text.split(' ').next().unwrap().to_owned();
            let expected = match &name {
                _ if name.contains("mfma") || name.contains("smfmac") => {
                    DecodeError::Matrix { name }
                }
                _ if name.starts_with("image") => DecodeError::Image { name },
                _ => continue,
            };
            assert_eq!(Instruction::decode(model, &bytes).unwrap_err(), expected);
            count += 1;
        }
        assert!(count > 30, "{model}: LLVM knows only {count}");
    }
}
