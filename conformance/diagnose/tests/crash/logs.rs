//! The pieces that the tests put logs together from.

use std::ops::Range;

pub(crate) const RING: u64 = 0x7f39_e4c0_0000;
pub(crate) const BUFFER: Range<u64> = 0x7f30_0000_0000..0x7f30_0040_0000;
pub(crate) const OTHER_BUFFER: Range<u64> = 0x7f31_0000_0000..0x7f31_0000_0400;

pub(crate) const TRAP: &str =
    "HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation resulted in a hardware exception. code: 0x1016";
pub(crate) const BAD_ALLOCATION: &str =
    "HSA_STATUS_ERROR_INVALID_ALLOCATION: The requested allocation is not valid. code: 0x1003";

/// A line of ROCclr's log.
pub(crate) fn logged(message: &str) -> String {
    format!(
        ":3:rocvirtual.cpp           :862 : 5120044817 us: [pid:4242 tid: 0x7f3a60d1e8c0] {message}\n"
    )
}

pub(crate) fn callback(ring: u64, error: &str) -> String {
    format!(
        ":0:rocdevice.cpp            :3587: 5120049000 us:  Callback: Queue {ring:#x} aborting with error : {error}\n"
    )
}

pub(crate) fn memory_fault(address: u64) -> String {
    format!(
        "Memory access fault by GPU node-4 (Agent handle: 0x5591c0a01230) on address {address:#x}. \
         Reason: Page not present or supervisor privilege.\n"
    )
}

pub(crate) fn dump(symbol: &str, ring: u64) -> String {
    format!(
        "Kernel Name: {symbol}\nVGPU=0x55d0c41a2b40 SWq={:#x}, HWq={ring:#x}, id=2\n\
         \tDispatch Header =0xb02 (type=2, barrier=1, acquire=1, release=1), setup=0\n\
         \tgrid=[4096, 1, 1], workgroup=[256, 1, 1]\n\tprivate_seg_size=0, group_seg_size=512\n\
         \tkernel_obj=0x7f3a1c2de6c0, kernarg_address=0x0x7f39e4a01280\n\
         \tcompletion_signal=0x0, correlation_id=0\n\trptr=7, wptr=19\n",
        ring + 0x1000_0000
    )
}

/// What HIP logs for packet `id`, while the read index is `read`.
pub(crate) fn launch(symbol: &str, buffers: &[Range<u64>], read: u64, id: u64) -> String {
    let arguments = buffers.iter().enumerate().map(|(index, Range { start, end })| {
        logged(&format!("Arg{index}:   = ptr:{start:#x} obj:[{start:#x}-{end:#x}]"))
    });
    let packet = format!(
        "SWq=0x7f3a5bf00000, HWq={RING:#x}, id=1, Dispatch Header = 0xb02 (type=2, barrier=1, acquire=1, release=1), \
         setup=3, grid=[4096, 1, 1], workgroup=[256, 1, 1], private_seg_size=0, group_seg_size=512, \
         kernel_obj=0x7f3a1c2de6c0, kernarg_address={:#x}, completion_signal=0x0, correlation_id=0, rptr={read}, wptr={id}",
        0x7f39_e4a0_1200 + 0x80 * id
    );
    arguments.collect::<String>() + &logged(&format!("ShaderName : {symbol}")) + &logged(&packet)
}

pub(crate) fn dmesg(device: &str, messages: &[&str]) -> String {
    messages
        .iter()
        .map(|message| format!("[  812.004512] amdgpu 0000:{device}:00.0: amdgpu: {message}\n"))
        .collect()
}

pub(crate) fn page_fault(device: &str, page: u64, client: &str) -> String {
    dmesg(
        device,
        &[
            "[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3 pasid:32771)",
            " for process solver pid 4242 thread solver pid 4242)",
            &format!("  in page starting at address {page:#018x} from IH client 0x1b (UTCL2)"),
            "VM_L2_PROTECTION_FAULT_STATUS:0x00341051",
            &format!("\t Faulty UTCL2 client ID: {client}"),
        ],
    )
}
