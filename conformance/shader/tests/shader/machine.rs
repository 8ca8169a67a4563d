//! A machine that is one array of bytes.

use std::time::Duration;

use aql_core::{
    DeviceAddress, FenceScope, Geometry, KernelDescriptor, KernelDispatch, KernelObject,
};
use aql_shader::internals::Image;
use aql_shader::{AtomicWidth, Execution, Fault, Launch, Machine, MachineError, Model, Progress};

/// Just below a multiple of 2^32, so that addresses carry into their high half.
const BASE: u64 = 0x7_ffff_0000;

#[derive(Clone, Default)]
pub(crate) struct Flat {
    pub(crate) bytes: Vec<u8>,
    pub(crate) interrupts: Vec<u32>,
    pub(crate) time: Duration,
}

impl Flat {
    fn next_address(&mut self) -> DeviceAddress {
        self.bytes.resize(self.bytes.len().next_multiple_of(256), 0);
        DeviceAddress::new(BASE + self.bytes.len() as u64)
    }

    pub(crate) fn add(&mut self, bytes: &[u8]) -> DeviceAddress {
        let address = self.next_address();
        self.bytes.extend(bytes);
        address
    }

    /// Loads a code object, and gives a way to find its kernels by name.
    pub(crate) fn load(&mut self, file: &[u8]) -> impl Fn(&str) -> KernelObject + use<> {
        let image = Image::parse(file).unwrap();
        let base = self.next_address();
        self.add(&image.bytes_at(base));
        move |name| image.kernel_object(base, &format!("{name}.kd")).unwrap()
    }

    pub(crate) fn at(&mut self, at: DeviceAddress, len: usize) -> Result<&mut [u8], MachineError> {
        let rest = self.bytes.get_mut(at.get().wrapping_sub(BASE) as usize..);
        rest.and_then(|rest| rest.get_mut(..len)).ok_or_else(|| format!("{at} is unmapped").into())
    }

    /// A launch with as much group and private memory as the kernel asks for.
    pub(crate) fn launch(
        &mut self,
        model: Model,
        kernel: KernelObject,
        geometry: Geometry,
        kernargs: &[u8],
    ) -> Launch {
        let bytes = self.at(DeviceAddress::new(kernel.get()), 64).unwrap();
        let descriptor = KernelDescriptor::from_bytes(bytes.try_into().unwrap());
        let stack = if descriptor.properties().dynamic_stack() { 4096 } else { 0 };
        let packet = KernelDispatch::new(kernel, geometry)
            .with_kernarg_address(self.add(kernargs))
            .with_group_segment_size(descriptor.group_segment_fixed_size.get())
            .with_private_segment_size(descriptor.private_segment_fixed_size.get() + stack);
        let mut launch = Launch::new(model, packet, descriptor);
        launch.packet_address = self.add(packet.build().as_bytes());
        launch
    }

    /// Runs a kernel to its end. The budget is small and odd, so that turns end anywhere.
    pub(crate) fn run(&mut self, launch: Launch) -> Result<Execution, Fault> {
        let mut execution = Execution::new(launch, self)?;
        for _ in 0..1_000_000 {
            if execution.run(self, 997)? == Progress::Done {
                return Ok(execution);
            }
            self.time += Duration::from_micros(100);
        }
        panic!("the kernel does not end");
    }
}

impl Machine for Flat {
    fn fetch(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), MachineError> {
        self.read(address, bytes, FenceScope::None)
    }

    fn read(
        &mut self,
        at: DeviceAddress,
        bytes: &mut [u8],
        _: FenceScope,
    ) -> Result<(), MachineError> {
        self.at(at, bytes.len()).map(|memory| bytes.copy_from_slice(memory))
    }

    fn write(
        &mut self,
        at: DeviceAddress,
        bytes: &[u8],
        _: FenceScope,
    ) -> Result<(), MachineError> {
        self.at(at, bytes.len()).map(|memory| memory.copy_from_slice(bytes))
    }

    fn update(
        &mut self,
        address: DeviceAddress,
        width: AtomicWidth,
        scope: FenceScope,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MachineError> {
        let mut old = [0; 8];
        self.read(address, &mut old[..width.bytes()], scope)?;
        let old = u64::from_le_bytes(old);
        self.write(address, &change(old).to_le_bytes()[..width.bytes()], scope).map(|()| old)
    }

    fn interrupt(&mut self, event: u32) {
        self.interrupts.push(event);
    }

    fn now(&mut self) -> Duration {
        self.time
    }
}
