//! Runs a compiled kernel that calls `printf`, and checks what it prints. Its source is `kernels/printf.cl`.

#[expect(dead_code, reason = "its mock runs no machine code")]
mod common;
#[path = "common/compiled.rs"]
mod compiled;

use std::sync::mpsc;

use aql_core::Geometry;
use common::{Result, TIMEOUT};
use hsa_backend::{Arg, Launch, Output, Services};

fn main() -> Result {
    let agent = compiled::open_agent()?;
    // Without this, the text would just go to standard output.
    let (sender, printed) = mpsc::channel();
    agent.set_services(Services::new().output(move |output| {
        output.print();
        if let Output::Stdout(text) = output {
            let _ = sender.send(String::from_utf8_lossy(text).into_owned());
        }
    }));

    // SAFETY: the code object is as clang built it.
    let greet = unsafe { agent.load(include_bytes!("kernels/code-objects/printf.hsaco")) }?
        .kernel("greet")?;
    let (grid, args) = (Geometry::from_workgroups([2], [3])?, [Arg::of(&0.5_f32)]);
    let mut stream = agent.stream()?;
    // SAFETY: the kernel has no buffer.
    unsafe { stream.launch(&Launch::new(&greet, grid, &args), TIMEOUT) }?;
    stream.synchronize(TIMEOUT)?;

    let mut lines: Vec<_> = printed.try_iter().collect();
    lines.sort();
    let expected = (0..6_u8).map(|id| (id / 3, id % 3)).map(|(group, item)| {
        let (x, y) = (f32::from(group) / 2.0, f32::from(item) / 2.0);
        format!("workgroup {group}, work-item {item}: at {x},{y}\n")
    });
    assert_eq!(lines, Vec::from_iter(expected));
    Ok(())
}
