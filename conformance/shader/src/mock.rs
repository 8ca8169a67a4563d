//! Plugs the interpreter into the mock of `hsa-backend`.

use std::time::Duration;

use aql_core::{
    Decoded, DeviceAddress, Dialect, FenceScope, GfxTarget, KernelDescriptor, Packet, Status,
    TargetId,
};
use hsa_backend::Error;
use hsa_backend::code_object::{CodeObject, KernelInfo};
use hsa_backend::mock::{self, Bus, KernelFault};

use crate::image::Image;
use crate::wave::JUNK;
use crate::{
    AtomicWidth, Cause, Execution, Fault, Launch, Machine, MachineError, Model, Progress, Segment,
};

/// A kernel yields after this many instructions, so that it holds up nobody else.
const INSTRUCTIONS_PER_POLL: u32 = 8192;
/// Where a kernel finds its packet. The mock's own addresses are all higher.
const PACKET_ADDRESS: DeviceAddress = DeviceAddress::new(0xf_0000_0000);
/// The compiler widens a load of the last kernargs, by up to this many bytes.
const KERNARG_SLACK: usize = 64;

/// Has a mock run the machine code of the kernels that it loads.
///
/// ```
/// # use hsa_backend::mock::Mock;
/// let mock = Mock::builder().interpreter(aql_shader::Interpreter).build()?;
/// # Ok::<(), hsa_backend::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Interpreter;

impl mock::Interpreter for Interpreter {
    fn load(&self, code: &CodeObject, target: GfxTarget) -> Result<Box<dyn mock::Program>, Error> {
        let model = Model::for_target(target).ok_or_else(|| {
            let what = format!("interpreting {target}; the models are gfx906, gfx90a and gfx942");
            Error::Unsupported(what.into())
        })?;
        let image = Image::parse(code.bytes()).map_err(|error| Error::Driver(error.into()))?;
        // Code that leaves the setting open must work with it on, as it is on AMD's Instinct cards.
        let sramecc = TargetId::new(code.target().as_str()).features().all(|it| it != "sramecc-");
        Ok(Box::new(Program { model, sramecc, image }))
    }
}

struct Program {
    model: Model,
    sramecc: bool,
    image: Image,
}

impl mock::Program for Program {
    fn size(&self) -> usize {
        self.image.size()
    }

    fn bytes_at(&self, base: DeviceAddress) -> Vec<u8> {
        self.image.bytes_at(base)
    }

    fn start(
        &self,
        base: DeviceAddress,
        kernel: &KernelInfo,
        bus: &Bus<'_>,
    ) -> Result<Box<dyn mock::Execution>, KernelFault> {
        let Decoded::KernelDispatch(packet) = bus.packet().decode(Dialect::Gfx9) else {
            return Err(KernelFault::new(
                Status::INVALID_PACKET_FORMAT,
                "its packet is no kernel dispatch",
            ));
        };
        let mut descriptor = [0; size_of::<KernelDescriptor>()];
        let object = (self.image.kernel_object(base, &kernel.symbol))
            .filter(|at| {
                bus.read(DeviceAddress::new(at.get()), &mut descriptor, FenceScope::None).is_ok()
            })
            .ok_or_else(|| {
                KernelFault::new(Status::INVALID_CODE_OBJECT, "its descriptor is missing")
            })?;
        let descriptor = KernelDescriptor::from_bytes(descriptor);
        let mut launch = Launch::new(self.model, packet.with_kernel_object(object), descriptor);
        launch.packet_address = PACKET_ADDRESS;
        launch.packet_id = bus.packet_id();
        launch.sramecc = self.sramecc;

        let kernarg_address = packet.kernarg_address();
        let execution = Execution::new(launch, &mut OnMock { bus, kernarg_address });
        Ok(Box::new(Running { execution: execution.map_err(kernel_fault)?, kernarg_address }))
    }
}

struct Running {
    execution: Execution,
    kernarg_address: DeviceAddress,
}

impl mock::Execution for Running {
    fn run(&mut self, bus: &Bus<'_>) -> Result<mock::Progress, KernelFault> {
        let mut machine = OnMock { bus, kernarg_address: self.kernarg_address };
        Ok(match self.execution.run(&mut machine, INSTRUCTIONS_PER_POLL).map_err(kernel_fault)? {
            Progress::Done => mock::Progress::Done,
            Progress::Running => mock::Progress::Running,
            Progress::Sleeping => mock::Progress::Sleeping,
        })
    }
}

fn kernel_fault(fault: Fault) -> KernelFault {
    let hint = match fault.cause {
        Cause::OutOfBounds { segment: Segment::Group, .. } => {
            "; an `extern __shared__` array gets its size from Launch::with_dynamic_group_size"
        }
        _ => "",
    };
    KernelFault::new(fault.status(), format!("{fault}{hint}"))
}

/// It ignores interrupts, since the mock wakes a signal's waiters at every change.
struct OnMock<'a, 'bus> {
    bus: &'a Bus<'bus>,
    kernarg_address: DeviceAddress,
}

impl Machine for OnMock<'_, '_> {
    fn fetch(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), MachineError> {
        Ok(self.bus.read(address, bytes, FenceScope::None)?)
    }

    fn read(
        &mut self,
        address: DeviceAddress,
        bytes: &mut [u8],
        scope: FenceScope,
    ) -> Result<(), MachineError> {
        let offset_from = |start: DeviceAddress| {
            usize::try_from(address.get().wrapping_sub(start.get())).unwrap_or(usize::MAX)
        };
        let kernargs = self.bus.kernargs().get(offset_from(self.kernarg_address)..).unwrap_or(&[]);
        let in_packet = offset_from(PACKET_ADDRESS);
        if !kernargs.is_empty() && bytes.len() <= kernargs.len() + KERNARG_SLACK {
            let (inside, beyond) = bytes.split_at_mut(bytes.len().min(kernargs.len()));
            inside.copy_from_slice(&kernargs[..inside.len()]);
            beyond.fill(JUNK);
        } else if in_packet.saturating_add(bytes.len()) <= size_of::<Packet>() {
            bytes.copy_from_slice(&self.bus.packet().as_bytes()[in_packet..][..bytes.len()]);
        } else {
            self.bus.read(address, bytes, scope)?;
        }
        Ok(())
    }

    fn write(
        &mut self,
        address: DeviceAddress,
        bytes: &[u8],
        scope: FenceScope,
    ) -> Result<(), MachineError> {
        Ok(self.bus.write(address, bytes, scope)?)
    }

    fn update(
        &mut self,
        address: DeviceAddress,
        width: AtomicWidth,
        _: FenceScope,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MachineError> {
        Ok(match width {
            AtomicWidth::U32 => {
                self.bus.update_u32(address, &|old| change(old.into()) as u32)?.into()
            }
            AtomicWidth::U64 => self.bus.update_u64(address, change)?,
        })
    }

    fn fence(&mut self, scope: FenceScope) {
        self.bus.fence(scope);
    }

    fn now(&mut self) -> Duration {
        self.bus.now()
    }
}
