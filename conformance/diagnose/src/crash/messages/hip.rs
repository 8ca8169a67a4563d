//! What HIP logs about the GPU and its launches, from `AMD_LOG_LEVEL=3` on.

use aql_core::GfxTarget;

use super::{Form, Match, Message, report};
use crate::crash::address::Argument;
use crate::crash::allocations::Buffer;
use crate::crash::evidence::Evidence;
use crate::crash::launches::{Call, Value};
use crate::crash::symptom::Symptom;
use crate::crash::text::Text;

pub(super) const FORMS: &[Form] = &[
    Form::new("gfx major/minor/stepping:", gfx_version),
    Form::new("code object for device:", |line| gfx_name(line.after.after("--")?)),
    Form::new("isa name:", |line| gfx_name(line.after.after("--")?)),
    Form::new(", gfx", llama_device),
    Form::new("launchkernel (", call),
    Form::new("launchkernel: returned hiperror", refusal),
    Form::new("= ptr:", argument),
    Form::new("(size:0x", value),
    Form::new("hipmalloc (", allocate),
    Form::new("hiphostmalloc (", allocate),
    Form::new("malloc: returned hipsuccess :", |line| line.after.number().map(Message::Allocated)),
    Form::new("hipfree (", |line| line.after.number().map(Message::Free)),
    Form::new("hiphostfree (", |line| line.after.number().map(Message::Free)),
    Form::new("no compatible code objects found", no_code),
    Form::new("unable to find code object for all current devices", no_code),
    Form::new("shadername :", |line| line.after.until(", device id").quote().map(Message::Kernel)),
    Form::new("hipsetdevice (", |line| line.after.number().map(Message::CurrentDevice)),
    Form::new("hipdevicesynchronize: returned hipsuccess", |_| Some(Message::Synchronized)),
];

/// `9/0/10`.
fn gfx_version(Match { after, .. }: Match<'_>) -> Option<Message> {
    let mut parts = after.0.split('/').map(|part| u8::try_from(Text(part).number()?).ok());
    GfxTarget::new(parts.next()??, parts.next()??, parts.next()??).map(Message::Gpu)
}

fn gfx_name(text: Text<'_>) -> Option<Message> {
    text.word().0.parse().ok().map(Message::Gpu)
}

/// `Device 0: AMD Radeon Graphics, gfx1151 (0x1151), VMM: no`.
fn llama_device(Match { before, after }: Match<'_>) -> Option<Message> {
    (before.has("device ") && after.has(" (0x")).then_some(())?;
    gfx_name(Text(&format!("gfx{}", after.word().0)))
}

/// `hipLaunchKernel ( 0x561989b18d90, {1,1,1}, {64,1,1}, 0x7ffef3f90930, 65540, stream )`. The calls
/// for a module's kernel have no braces, and no pointer before the size.
fn call(Match { before, after }: Match<'_>) -> Option<Message> {
    let mut values =
        after.0.split(',').skip(1).map(|value| Text(value.trim_start_matches([' ', '{'])).number());
    let mut sizes = || Some([values.next()??, values.next()??, values.next()??]);
    let grid = sizes()?;
    let workgroup = sizes()?;
    let dynamic_group_size =
        values.nth(if before.has("module") && !after.has("{") { 0 } else { 1 })??;
    Some(Message::Call(Call { grid, workgroup, dynamic_group_size }))
}

/// `hipLaunchKernel: Returned hipErrorInvalidValue`. Any error that is not listed here comes from
/// earlier work, and every later call returns it.
fn refusal(Match { after, .. }: Match<'_>) -> Option<Message> {
    let mut evidence = Evidence::from(Symptom::LaunchRefused);
    let error = after.word().0;
    match error.to_ascii_lowercase().as_str() {
        "invalidvalue" | "invalidconfiguration" | "launchoutofresources" => {}
        "invaliddevicefunction" | "nobinaryforgpu" => {
            evidence.symptoms.insert(Symptom::NoCodeForGpu);
        }
        _ => return None,
    }
    evidence.reason = Some(format!("hipError{error}"));
    Some(Message::Refusal(Box::new(evidence)))
}

/// `Arg0: float* to = ptr:0x7f3a20000000 obj:[0x7f3a20000000-0x7f3a20020000]`.
fn argument(Match { before, after }: Match<'_>) -> Option<Message> {
    let (index, pointer) = (argument_index(before)?, after.number()?);
    let range = match after.after("obj:[") {
        Some(range) => Some(range.number()?..range.has("]").then(|| range.number_after("-"))??),
        None => None,
    };
    let buffer = range.map(|range| Buffer { range, freed_at: None });
    Some(Message::Argument(Argument { index, pointer, buffer, is_in_struct: false }))
}

/// `Arg1: = val:0x7f3a20000000 (size:0x8)`, or the first 64 bytes of a longer one, as in
/// `Arg1: = 0x00 00 00 20 3a 7f 00 00 40 00 00 00 (size:0xc)`.
fn value(Match { before, .. }: Match<'_>) -> Option<Message> {
    let (index, text) = (argument_index(before)?, before.after("= ")?);
    let words = if let Some(word) = text.number_after("val:") {
        vec![word]
    } else {
        let digits = text.0.strip_prefix("0x")?.split_whitespace();
        let bytes: Vec<_> = digits.map_while(|byte| u8::from_str_radix(byte, 16).ok()).collect();
        bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    };
    Some(Message::Value(Value { index, words, is_cut: text.has("...") }))
}

fn argument_index(before: Text<'_>) -> Option<u64> {
    before.0.split(' ').find_map(|word| Text(word).number_after("arg"))
}

/// `hipMalloc ( 0x7ffef3f90930, 4096 )`.
fn allocate(Match { after, .. }: Match<'_>) -> Option<Message> {
    after.number_after(",").map(Message::Allocate)
}

/// `No compatible code objects found for: gfx1201, value of ...`. Older releases name no GPU.
fn no_code(Match { after, .. }: Match<'_>) -> Option<Message> {
    let missing_target = after.after("for:").and_then(|target| target.until(",").quote());
    report(Evidence { missing_target, ..Symptom::NoCodeForGpu.into() })
}
