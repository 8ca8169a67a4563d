use std::ffi::CString;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use aql_core::kernarg::{ArgKind, ArgSpec};
use aql_core::{DeviceAddress, Geometry};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Interrupt, Mock};
use hsa_backend::{
    Agent, Buffer, Kernel, Launch, Output, Queue, Services, Signal, Submission, rocm,
};

/// Only a hang takes this long.
pub(crate) const LONG: Duration = Duration::from_secs(120);

/// It interprets the model that the emulator is set to, so that one script chooses for both.
pub(crate) fn interpreting_mock() -> Mock {
    let target = std::env::var("KFD_EMULATOR_GFX").unwrap_or("gfx942".into()).parse().unwrap();
    Mock::builder().target(target).interpreter(aql_shader::Interpreter).build().unwrap()
}

pub(crate) fn mock() -> Agent {
    interpreting_mock().agent()
}

pub(crate) fn gpu() -> Agent {
    rocm::open(0).unwrap()
}

/// An agent's output, with a mark before all that is not standard output.
pub(crate) struct Printed(Arc<Mutex<String>>);

impl Printed {
    pub(crate) fn by(agent: &Agent, services: Services) -> Self {
        let text = Arc::<Mutex<String>>::default();
        let shared = Arc::clone(&text);
        agent.set_services(services.output(move |output| {
            *shared.lock().unwrap() += &match output {
                Output::Stdout(text) => String::from_utf8_lossy(text).into(),
                Output::Stderr(text) => format!("stderr: {}", String::from_utf8_lossy(text)),
                Output::Warning(text) => format!("warning: {text}"),
                other => panic!("{other:?}"),
            };
        }));
        Self(text)
    }

    pub(crate) fn take(&self) -> String {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// A kernel whose only arguments are the hidden ones of version 5.
pub(crate) fn info_with_hidden_args(formats: &[&str]) -> KernelInfo {
    let mut info = KernelInfo::new("player");
    info.args.extend(ArgSpec::hidden_block_v5(0));
    info.kernarg_size = 256;
    info.printf_formats = formats.iter().map(|&format| CString::new(format).unwrap()).collect();
    info
}

pub(crate) fn hidden(kernargs: &[u8], kind: ArgKind) -> u64 {
    let spec = ArgSpec::hidden_block_v5(0).find(|spec| spec.kind == kind).unwrap();
    let bytes = &kernargs[spec.offset as usize..][..spec.size as usize];
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// A kernel that is running on the mock until it is told to end, so that a test can act for it.
pub(crate) struct Running {
    pub agent: Agent,
    pub queue: Queue,
    pub printed: Printed,
    pub submission: Submission,
    kernel: Kernel,
    kernargs: Vec<u8>,
    started: mpsc::Receiver<Vec<u8>>,
    /// The kernel ends at 0, and traps below that.
    state: Signal,
}

impl Running {
    pub(crate) fn new(formats: &[&str], services: Services) -> Self {
        let mock = Mock::new();
        let agent = mock.agent();
        let printed = Printed::by(&agent, services);
        let (state, (sender, started)) = (agent.signal(2).unwrap(), mpsc::channel());
        let handle = state.handle();
        let kernel = mock.kernel(info_with_hidden_args(formats), move |group| {
            match group.load_signal(handle)? {
                2 => {
                    group.add_to_signal(handle, -1)?;
                    sender.send(group.kernargs().to_vec()).unwrap();
                    Err(Interrupt::Yield)
                }
                1 => Err(Interrupt::Yield),
                0 => Ok(()),
                _ => Err(Interrupt::Trap),
            }
        });
        let queue = agent.queue().build().unwrap();
        let submission = launch(&queue, &kernel);
        let kernargs = started.recv_timeout(LONG).unwrap();
        Self { agent, queue, printed, submission, kernel, kernargs, started, state }
    }

    pub(crate) fn service(&self, kind: ArgKind) -> u64 {
        hidden(&self.kernargs, kind)
    }

    pub(crate) fn memory(&self, address: u64, len: usize) -> Buffer {
        // SAFETY: the mock keeps borrowed memory alive.
        unsafe { self.agent.borrow_memory(DeviceAddress::new(address), len, ()) }.unwrap()
    }

    pub(crate) fn end(&self) {
        self.state.store(0);
    }

    pub(crate) fn trap(&self) {
        self.state.store(-1);
    }

    pub(crate) fn start_again(&mut self) {
        self.state.store(2);
        self.submission = launch(&self.queue, &self.kernel);
        self.kernargs = self.started.recv_timeout(LONG).unwrap();
    }

    #[track_caller]
    pub(crate) fn assert_fails(&self, parts: &[&str]) {
        assert_says(self.submission.wait(LONG).unwrap_err(), parts);
    }
}

fn launch(queue: &Queue, kernel: &Kernel) -> Submission {
    // SAFETY: it is a host function.
    unsafe { queue.launch(&Launch::new(kernel, Geometry::SINGLE, &[]), LONG) }.unwrap()
}

#[track_caller]
pub(crate) fn assert_says(error: impl ToString, parts: &[&str]) {
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
