//! Buffered `printf`, with the test in the place of a kernel.

use aql_core::Geometry;
use aql_core::kernarg::ArgKind;
use hsa_backend::{Agent, Arg, Launch, Services};

use crate::support::{LONG, Printed, Running};

const OPENCL: [&str; 2] = [r"1:3:4:4:8:a\72%d %f %s\n", r"2:0:\\"];
const HIP: [&str; 1] = ["0:0:f7214469766b76ae,a:%d %f %s %5s\n"];

fn leave(kernel: &Running, used: usize, records: &[u8]) {
    let buffer = kernel
        .memory(kernel.service(ArgKind::HiddenPrintfBuffer), 8 + records.len().next_multiple_of(4));
    assert_eq!(buffer.read::<u32>(0).unwrap(), 0);
    buffer.write(0, &(used as u32)).unwrap();
    buffer.write(8, records).unwrap();
}

fn opencl_record() -> Vec<u8> {
    [&1_u32.to_le_bytes()[..], &(-7_i32).to_le_bytes(), &1.5_f32.to_le_bytes(), b"hello\0\0\0"]
        .concat()
}

#[test]
fn opencl_records_are_printed_once_before_the_submission_finishes() {
    let mut kernel = Running::new(&OPENCL, Services::new());
    let records = [opencl_record(), 2_u32.to_le_bytes().into()].concat();
    for _ in 0..2 {
        leave(&kernel, records.len(), &records);
        kernel.end();
        kernel.submission.wait(LONG).unwrap();
        assert_eq!(kernel.printed.take(), "a:-7 1.500000 hello\n\\\\");
        kernel.start_again();
    }
}

#[test]
fn hip_records_name_their_format_by_hash_or_hold_it() {
    let kernel = Running::new(&HIP, Services::new());
    let record = |flags: u32, body: &[&[u8]]| {
        let body = body.concat();
        [&((4 + body.len() as u32) << 2 | flags).to_le_bytes()[..], &body].concat()
    };
    let hash = 0xf721_4469_766b_76ae_u64.to_le_bytes();
    let records = [
        record(
            2,
            &[
                &hash,
                &3_u64.to_le_bytes(),
                &0.25_f64.to_le_bytes(),
                b"eight ch\0\0\0\0\0\0\0\0",
                b"z\0\0\0\0\0\0\0",
            ],
        ),
        record(1, &[b"%x\0\0\0\0\0\0", &255_u64.to_le_bytes()]),
    ];
    leave(&kernel, records.concat().len(), &records.concat());
    kernel.end();
    kernel.submission.wait(LONG).unwrap();
    assert_eq!(kernel.printed.take(), "a:3 0.250000 eight ch     z\nstderr: ff");
}

#[test]
fn what_a_kernel_printed_before_it_trapped_is_not_lost() {
    let kernel = Running::new(&OPENCL, Services::new());
    leave(&kernel, opencl_record().len(), &opencl_record());
    kernel.trap();
    kernel.assert_fails(&["it trapped"]);
    let text = hsa_backend::driver::poll(LONG, || {
        Some(kernel.printed.take()).filter(|text| !text.is_empty())
    });
    assert_eq!(text.unwrap(), "a:-7 1.500000 hello\n");
}

#[test]
fn bad_records_fail_the_queue() {
    let cases: [(&[&str], usize, &[u8], &str); 7] = [
        (&OPENCL, usize::MAX, &[], "claims 4294967295 bytes"),
        (&OPENCL, 8, &opencl_record(), "record at byte 0 is cut short"),
        (&OPENCL, 8, &[2, 0, 0, 0, 9, 0, 0, 0], "record at byte 4 names the format 0x9"),
        (&["1:99999999999999:4:x"], 4, &[1, 0, 0, 0], "malformed printf entry"),
        (&["1:1:3:%d"], 7, &[1, 0, 0, 0], "does not suit the size"),
        (&HIP, 4, &[0; 4], "cut short"),
        (&HIP, 12, &[12 << 2 | 2, 0, 0, 0, 5], "names the format 0x5"),
    ];
    for (formats, used, records, message) in cases {
        let kernel = Running::new(formats, Services::new());
        leave(&kernel, used, records);
        kernel.end();
        kernel.assert_fails(&[message]);
    }
}

fn greet(agent: &Agent) -> hsa_backend::Kernel {
    let code = include_bytes!("../../examples/kernels/code-objects/printf.hsaco");
    // SAFETY: the code object is as clang built it.
    unsafe { agent.load(code) }.unwrap().kernel("greet").unwrap()
}

on_each_agent! {
    fn records_that_do_not_fit_are_reported(open) {
        let agent = open();
        let printed = Printed::by(&agent, Services::new().printf_capacity(0));
        let (kernel, args) = (greet(&agent), [Arg::of(&1.0_f32)]);
        let launch = Launch::new(&kernel, Geometry::from_workgroups([64], [8]).unwrap(), &args);
        // SAFETY: the kernel has no buffer.
        unsafe { agent.queue().build().unwrap().launch(&launch, LONG).unwrap().wait(LONG).unwrap() };
        let text = printed.take();
        assert_eq!(text.matches("work-item").count(), 8192 / 24);
        assert!(text.ends_with("raise Services::printf_capacity"), "{text}");
    }

    /// Each load has formats of its own.
    fn replays_and_parts_print_in_order_for_each_code_object(open) {
        let agent = open();
        let printed = Printed::by(&agent, Services::new());
        let mut batch = agent.batch();
        let mut expected = String::new();
        for kernel in [greet(&agent), greet(&agent)] {
            for step in 0..50_u8 {
                let (grid, step) = (Geometry::from_workgroups([1], [2]).unwrap(), f32::from(step));
                // SAFETY: the kernel has no buffer.
                unsafe { batch.launch(&Launch::new(&kernel, grid, &[Arg::of(&step)])) }.unwrap();
                expected += &format!("workgroup 0, work-item 0: at 0,0\nworkgroup 0, work-item 1: at 0,{step}\n");
            }
        }
        for size in [64, 1024] {
            let queue = agent.queue().size(size).build().unwrap();
            let [_, _, last] = [(); 3].map(|()| queue.submit_in_parts(&batch, LONG).unwrap());
            last.wait(LONG).unwrap();
            assert_eq!(printed.take(), expected.repeat(3));
        }
    }
}
