//! The readers of hostcalls and of buffered `printf`, on whatever a kernel may write.
#![no_main]

use std::ffi::CString;
use std::sync::Mutex;
use std::time::Duration;

use aql_core::kernarg::{ArgKind, ArgSpec};
use aql_core::{DeviceAddress, Geometry, SignalHandle};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Interrupt, Mock, Workgroup};
use hsa_backend::{ErrorKind, Launch, Services};

const HANG: Duration = Duration::from_secs(30);
const HOSTCALL_BYTES: usize = 2 + 64;

// The input's lines are: `R` and then records, `H` and then hostcalls, or else a format's entry.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut info = KernelInfo::new("fuzzed");
    let (mut records, mut hostcalls, mut formats) = (Vec::new(), Vec::new(), Vec::new());
    for line in bytes.split(|&byte| byte == b'\n') {
        match line {
            [b'R', rest @ ..] => records.extend(rest),
            [b'H', rest @ ..] => hostcalls.extend(rest.as_chunks::<HOSTCALL_BYTES>().0),
            entry => formats.extend(CString::new(entry)),
        }
    }
    info.args.push(ArgSpec::new(0, 8, ArgKind::HiddenPrintfBuffer));
    if !hostcalls.is_empty() {
        info.args.push(ArgSpec::new(8, 8, ArgKind::HiddenHostcallBuffer));
    }
    (info.kernarg_size, info.printf_formats) = (16, formats.into());
    records.truncate(4096);
    hostcalls.reverse();

    let mock = Mock::new();
    mock.agent()
        .set_services(Services::new().output(|_| {}).printf_capacity(0).heap_limit(1 << 20));
    let hostcalls = Mutex::new(hostcalls);
    let kernel = mock.kernel(info, move |group| {
        let [printf, hostcall] =
            [0, 8].map(|at| u64::from_le_bytes(group.kernargs()[at..][..8].try_into().unwrap()));
        if printf != 0 && !records.is_empty() {
            // The first word is the count of bytes, and the capacity comes between.
            let (used, rest) = records.split_at(records.len().min(4));
            group.write(DeviceAddress::new(printf), used)?;
            group.write(DeviceAddress::new(printf + 8), rest)?;
        }
        if hostcall == 0 {
            Ok(())
        } else {
            call(group, DeviceAddress::new(hostcall), &mut hostcalls.lock().unwrap())
        }
    });
    let queue = mock.agent().queue().size(4).build().unwrap();
    // SAFETY: it is a host function.
    let submission =
        unsafe { queue.launch(&Launch::new(&kernel, Geometry::SINGLE, &[]), HANG) }.unwrap();
    if let Err(error) = submission.wait(HANG) {
        assert_eq!(error.kind(), ErrorKind::Failed, "{error}");
        assert!(!error.to_string().contains("kernel fuzzed"), "{error}");
    }
});

/// Makes the next call from packet 1, once the last has been answered. Each is a service, a link and a
/// lane's words.
fn call(
    group: &Workgroup<'_>,
    control: DeviceAddress,
    calls: &mut Vec<[u8; HOSTCALL_BYTES]>,
) -> Result<(), Interrupt> {
    let [headers, payloads, doorbell] = group.load::<[u64; 3]>(control, 0)?;
    let header = DeviceAddress::new(headers + 24);
    if group.load::<u32>(header, 5)? == 0 {
        let Some([service, next, words @ ..]) = calls.pop() else { return Ok(()) };
        group.write(DeviceAddress::new(payloads + 4096), &words)?;
        group.store(header, 0, [next.into(), 1, 1 << 32 | u64::from(service)])?;
        group.store(control, 8, 1_u32)?;
        group.add_to_signal(SignalHandle::new(doorbell), 1)?;
    }
    Err(Interrupt::Yield)
}
