//! The same few packets in every form that tools print.

use aql_core::{BarrierOr, Header, Packet};

use crate::packets::*;

fn digits<'a>(bytes: impl Iterator<Item = &'a u8>) -> String {
    bytes.map(|byte| format!("{byte:02x}")).collect()
}

fn groups(row: &[u8], size: usize) -> String {
    row.chunks(size).map(|group| digits(group.iter())).collect::<Vec<_>>().join(" ")
}

pub(crate) fn words(row: &[u8], size: usize, prefix: &str, separator: &str) -> String {
    row.chunks(size)
        .map(|word| format!("{prefix}{}", digits(word.iter().rev())))
        .collect::<Vec<_>>()
        .join(separator)
}

fn characters(row: &[u8]) -> String {
    row.iter()
        .map(|&byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '.' })
        .collect()
}

fn hexdump(bytes: &[u8], address_digits: usize, print: impl Fn(&[u8]) -> String) -> String {
    let rows: Vec<_> = bytes.chunks(16).collect();
    let mut text = String::new();
    for (i, row) in rows.iter().enumerate() {
        if i == 0 || rows[i - 1] != *row {
            text += &format!("{:0address_digits$x} {}\n", i * 16, print(row));
        } else if !text.ends_with("*\n") {
            text += "*\n";
        }
    }
    text + &format!("{:0address_digits$x}\n", bytes.len())
}

pub(crate) struct Form {
    pub(crate) name: &'static str,
    pub(crate) text: String,
    pub(crate) packets: Vec<Packet>,
}

pub(crate) fn hex_forms(packets: &[Packet]) -> Vec<Form> {
    let bytes = bytes_of(packets);
    let rows = |size: usize, print: &dyn Fn(usize, &[u8]) -> String| -> String {
        bytes.chunks(size).enumerate().map(|(i, row)| print(i * size, row) + "\n").collect()
    };
    let gdb = |size, label: &'static str| {
        rows(16, &|at, row| {
            format!("{:#x}{label}:\t{}", 0x7f3a_2000_0000 + at, words(row, size, "0x", "\t"))
        })
    };
    let forms = [
        ("digits", rows(64, &|_, row| digits(row.iter()))),
        ("digits on one line", digits(bytes.iter()) + "\n"),
        ("xxd -p", rows(30, &|_, row| digits(row.iter()))),
        ("bytes", rows(16, &|_, row| groups(row, 1))),
        ("dwords", rows(64, &|_, row| words(row, 4, "", " "))),
        ("four dwords", rows(16, &|_, row| words(row, 4, "", " "))),
        ("one dword", rows(4, &|_, row| words(row, 4, "0x", ""))),
        ("C dwords", rows(32, &|_, row| words(row, 4, "0x", ", ") + ",")),
        ("qwords", rows(32, &|_, row| words(row, 8, "0x", " "))),
        ("HCC", rows(64, &|_, row| format!("raw_aql=[ {} ]", words(row, 4, "0x", " ")))),
        ("xxd", rows(16, &|at, row| format!("{at:08x}: {}  {}", groups(row, 2), characters(row)))),
        (
            "xxd -g1",
            rows(16, &|at, row| format!("{at:08x}: {}  {}", groups(row, 1), characters(row))),
        ),
        (
            "xxd -g4",
            rows(16, &|at, row| format!("{at:08x}: {}  {}", groups(row, 4), characters(row))),
        ),
        (
            "xxd -e",
            rows(16, &|at, row| {
                format!("{at:08x}: {}  {}", words(row, 4, "", " "), characters(row))
            }),
        ),
        ("hexdump", hexdump(&bytes, 7, |row| words(row, 2, "", " "))),
        (
            "hexdump -C",
            hexdump(&bytes, 8, |row| {
                format!(
                    " {}  {}  |{}|",
                    groups(&row[..8], 1),
                    groups(&row[8..], 1),
                    characters(row)
                )
            }),
        ),
        ("x/16wx", format!("(gdb) x/96wx ring\n{}(gdb)\n", gdb(4, ""))),
        ("x/8gx", gdb(8, "")),
        ("x/16wx with a symbol", gdb(4, " <Ring<2>::slots+16>")),
    ];
    forms.into_iter().map(|(name, text)| Form { name, text, packets: packets.to_vec() }).collect()
}

const QUEUE: &str = "SWq=0x7f3a5bf00000, HWq=0x7f39e4c00000, id=1,";
const AGENT_FENCES: &str = "0xb02 (type=2, barrier=1, acquire=1, release=1)";
const GEOMETRY: &str = "grid=[40960, 12, 1], workgroup=[256, 2, 1]";
const SEGMENTS: &str = "private_seg_size=144, group_seg_size=1638";
const ADDRESSES: &str = "kernel_obj=0x7f3a1c2de6c0, kernarg_address=0x7f39e4a01280";
const SIGNAL: &str = "completion_signal=0x7f3a5bfec700";

pub(crate) fn dispatch_line() -> String {
    format!(
        ":4:rocvirtual.cpp           :862 : 5120044817 us: 4242 : [tid:0x7f3a60d1e8c0] HWq=0x7f39e4c00000, \
         Dispatch Header = {AGENT_FENCES}, setup=3, {GEOMETRY}, {SEGMENTS}, {ADDRESSES}, {SIGNAL}\n"
    )
}

pub(crate) fn fault_dump() -> String {
    format!(
        "Kernel Name: _Z4stepPfi\nVGPU=0x55d0c41a2b40 SWq=0x7f3a5bf00000, HWq=0x7f39e4c00000, id=2\n\
         \tDispatch Header ={AGENT_FENCES}, setup=0\n\t{GEOMETRY}\n\t{SEGMENTS}\n\
         \tkernel_obj=0x7f3a1c2de6c0, kernarg_address=0x0x7f39e4a01280\n\t{SIGNAL}, correlation_id=0\n\trptr=7, wptr=19\n"
    )
}

pub(crate) fn log_forms() -> Vec<Form> {
    let prefix =
        format!(":5:rocvirtual.cpp :1208: 5120044817 us: [pid:4242 tid: 0x7f3a60d1e8c0] {QUEUE}");
    let dispatch_fields =
        format!("Header = {AGENT_FENCES}, setup=3, {GEOMETRY}, {SEGMENTS}, {ADDRESSES}, {SIGNAL}");
    let and = "Header = 0x1503 (type=3, barrier=1, acquire=2, release=2)";
    let deps = "dep_signal=[0x7f3a5bfeca80, 0x7f3a5bfec700, 0x0, 0x0, 0x0]";
    let value = "BarrierValue Header = 0x1500 AmdFormat = 0x2 (type=0, barrier=1, acquire=2, release=2), signal=0x7f3a5bfeca80";
    let vendor = "0x1500 (type=0, barrier=1, acquire=2, release=2)";
    let clusters = format!(
        "cluster_count=[12, 3, 1], cluster_size=[2, 1, 1], workgroup=[128, 1, 1], private_seg_size=0, \
         group_seg_size=98304, {ADDRESSES}, dep_signal=0x7f3a5bfeca80, completion_signal=0x0"
    );
    let or = BarrierOr::new()
        .with_barrier(true)
        .with_dependencies([READY, DONE])
        .with_completion_signal(DONE)
        .build();
    let dumped = patched(dispatch(), 2, &[0]);
    let members = format!(
        "workgroup_size_x = 256, workgroup_size_y = 2, workgroup_size_z = 1, reserved0 = 0, grid_size_x = 40960, \
         grid_size_y = 12, grid_size_z = 1, private_segment_size = 144, group_segment_size = 1638, \
         kernel_object = {}, kernarg_address = {KERNARG}, reserved2 = 0, completion_signal = {{handle = {}}}}}\n",
        KERNEL.get(),
        DONE.get()
    );
    let (ready, done) = (READY.get(), DONE.get());
    let gdb_barrier = format!(
        "$2 = {{header = 5379, reserved0 = 0, reserved1 = 9, dep_signal = {{{{handle = {ready}}}, {{handle = {done}}}, \
         {{handle = 0}}, {{handle = 0}}, {{handle = 0}}}}, reserved2 = 0, completion_signal = {{handle = {done}}}}}\n"
    );
    let forms = [
        ("gdb dispatch", format!("$1 = {{header = 2818, setup = 3, {members}"), dispatch()),
        (
            "gdb dispatch with a union",
            format!("$1 = {{{{{{header = 0xb02, setup = 0x3}}, full_header = 0x30b02}}, {members}"),
            dispatch(),
        ),
        ("gdb barrier", gdb_barrier.clone(), patched(barrier(), 4, &[9])),
        (
            "pretty gdb barrier",
            gdb_barrier.replace(", ", ",\n  ").replace("{h", "{\n  h").replace('}', "\n}"),
            patched(barrier(), 4, &[9]),
        ),
        (
            "gdb barrier-value",
            format!(
                "$3 = {{header = {{header = 5376, AmdFormat = 2 '\\002', reserved = 0 '\\000'}}, reserved0 = 0, \
                 signal = {{handle = {ready}}}, value = 28, mask = -1, cond = 2, reserved1 = 0, reserved2 = 0, \
                 reserved3 = 0, completion_signal = {{handle = {done}}}}}\n"
            ),
            patched(barrier_value(), 31, &[0xff]),
        ),
        (
            "gdb agent dispatch",
            "$4 = {header = 4, type = 7, reserved0 = 0, return_address = 0x0, arg = {1, 2, 0, 0}, reserved2 = 0, \
             completion_signal = {handle = 0}}\n"
                .into(),
            Packet::from_dwords([0x7_0004, 0, 0, 0, 1, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        ),
        (
            "rocprofiler dispatch",
            format!(
                "I20310405 10:11:12.000001 4242 queue.cpp:77] QueueID 2: [KERNEL_DISPATCH, header=2818, dim=3, \
                 workgroup_size=[256, 2, 1], grid_size=[40960, 12, 1], private_size=144, group_size=1638, \
                 kernel_object={:x}, kern_arg={KERNARG}, completion_signal={done}]\n",
                KERNEL.get()
            ),
            dispatch(),
        ),
        (
            "rocprofiler barrier",
            format!("[BARRIER_AND, header=5379, dep_signals=[{ready},{done},0,0,0], completion_signal={done}]\n"),
            barrier(),
        ),
        (
            "extended dispatch with a carve-out",
            format!(
                "{prefix} Dispatch Header = {vendor}, setup=3, {}, rptr=1, wptr=1\n",
                clusters.replace("kernel_obj", "group_mem_carveout=100, kernel_obj")
            ),
            patched(extended(), 23, &[100]),
        ),
        ("dispatch of 5.x", dispatch_line(), dispatch()),
        (
            "profiled dispatch",
            format!(
                "{prefix} Dispatch {dispatch_fields}, correlation_id=48879, rptr=310, wptr=312\n"
            ),
            patched(dispatch(), 48, &[0xef, 0xbe]),
        ),
        ("barrier of 6.2", format!("{prefix} BarrierAND {and}, {deps}, {SIGNAL}\n"), barrier()),
        (
            "barrier-OR",
            format!(
                "{prefix} virtual_pipe_id=1, Barrier-OR Header = 0x1505 (type=5, barrier=1, acquire=2, release=2), \
                 {deps}, {SIGNAL}, rptr=3, wptr=4\n"
            ),
            or,
        ),
        (
            "barrier-value",
            format!(
                "{prefix} {value}, value = 0x1c mask = 0x7fffffffffffffff cond: LT, {SIGNAL}\n"
            ),
            barrier_value(),
        ),
        (
            "newer barrier-value",
            format!(
                "{prefix} {value}, value=0x1c, mask=0x7fffffffffffffff, cond=LT, {SIGNAL}, rptr=3, wptr=3\n"
            ),
            barrier_value(),
        ),
        (
            "extended dispatch",
            format!("{prefix} Dispatch Header = {vendor}, setup=3, {clusters}, rptr=1, wptr=1\n"),
            extended(),
        ),
        (
            "extended fault dump",
            format!("Ext Dispatch Header ={vendor}, amd_format=3, setup=3\n{clusters}\n"),
            extended(),
        ),
        ("fault dump", fault_dump(), dumped),
        (
            "fault dump on Windows",
            fault_dump().replace("0x0x7f39e4a01280", "0x00007F39E4A01280"),
            dumped,
        ),
        (
            "fault dump without kernargs",
            fault_dump().replace("0x0x7f39e4a01280", "0x(nil)"),
            patched(dumped, 40, &[0; 8]),
        ),
        (
            "fault dump of a retired slot",
            fault_dump().replace(AGENT_FENCES, "0x1 (type=1, barrier=0, acquire=0, release=0)"),
            dumped.with_header(Header::INVALID),
        ),
        (
            "ROCr dispatch",
            format!(
                "[***rocr***] HWq=0x7f39e4c00000, id=0, Dispatch {dispatch_fields} rptr=6, wptr=6\n"
            ),
            dispatch(),
        ),
        (
            "ROCr barrier",
            format!(
                "[***rocr***] HWq=0x7f39e4c00000, id=0, Barrier {and}, {}, {SIGNAL} rptr=6, wptr=6\n",
                deps.replace(',', "")
            ),
            barrier(),
        ),
        (
            "AqlPacket dispatch",
            format!(
                "type: HSA_PACKET_TYPE_KERNEL_DISPATCH\nbarrier: 1\nacquire: 1\nrelease: 1\nDim: 3\n\
                 workgroup_size: 256, 2, 1\ngrid_size: 40960, 12, 1\nprivate_size: 144\ngroup_size: 1638\n\
                 kernel_object: {}\nkern_arg: {KERNARG}\nsignal: {}\n",
                KERNEL.get(),
                DONE.get(),
            ),
            dispatch(),
        ),
        (
            "AqlPacket barrier",
            format!(
                "type: HSA_PACKET_TYPE_BARRIER_AND\nbarrier: 1\nacquire: 2\nrelease: 2\n\
                 dep[0]: {}\ndep[1]: {done}\ndep[2]: 0\ndep[3]: 0\ndep[4]: 0\nsignal: {done}\n",
                READY.get(),
                done = DONE.get(),
            ),
            barrier(),
        ),
    ];
    forms
        .into_iter()
        .map(|(name, text, packet)| Form { name, text, packets: vec![packet] })
        .collect()
}

pub(crate) fn all_forms() -> Vec<Form> {
    hex_forms(&ring()).into_iter().chain(log_forms()).collect()
}
