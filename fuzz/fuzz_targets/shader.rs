//! Any bytes, as a kernel's descriptor and code or as a code object, give a result or an error.

#![no_main]

use std::time::Duration;

use aql_core::{
    DeviceAddress, FenceScope, Geometry, KernelDescriptor, KernelDispatch, KernelObject,
};
use aql_shader::internals::{Image, Instruction};
use aql_shader::{AtomicWidth, Execution, Launch, Machine, MachineError, Model};

/// The input, at address 0.
struct Memory(Vec<u8>, Duration);

impl Memory {
    fn at(&mut self, address: DeviceAddress, len: usize) -> Result<&mut [u8], MachineError> {
        let rest = self.0.get_mut(address.get() as usize..);
        Ok(rest.and_then(|rest| rest.get_mut(..len)).ok_or("unmapped")?)
    }
}

impl Machine for Memory {
    fn fetch(&mut self, at: DeviceAddress, bytes: &mut [u8]) -> Result<(), MachineError> {
        self.read(at, bytes, FenceScope::None)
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
        at: DeviceAddress,
        width: AtomicWidth,
        scope: FenceScope,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MachineError> {
        assert!(at.get().is_multiple_of(width.bytes() as u64));
        let mut old = [0; 8];
        self.read(at, &mut old[..width.bytes()], scope)?;
        let old = u64::from_le_bytes(old);
        self.write(at, &change(old).to_le_bytes()[..width.bytes()], scope).map(|()| old)
    }

    fn now(&mut self) -> Duration {
        self.1 += Duration::from_micros(10);
        self.1
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A size of up to 1 GiB is allowed, and would only slow the fuzzer down.
    if let Some(image) = Image::parse(bytes).ok().filter(|image| image.size() < 1 << 20) {
        assert_eq!(image.bytes_at(DeviceAddress::new(u64::MAX)).len(), image.size());
    }

    let Some((descriptor, code)) = bytes.split_first_chunk() else { return };
    let mut descriptor = KernelDescriptor::from_bytes(*descriptor);
    descriptor.kernel_code_entry_byte_offset.set(64);
    let [model, width, height, _] = descriptor.reserved0;
    let model = Model::ALL[usize::from(model) % Model::ALL.len()];
    for start in (0..code.len().min(256)).step_by(4) {
        if let Ok(instruction) = Instruction::decode(model, &code[start..]) {
            assert!(instruction.size() <= code.len() - start);
            assert!(instruction.to_string().starts_with(instruction.name()));
        }
    }

    let Ok(geometry) = Geometry::from_work_items([300, 2], [width.into(), height.into()]) else {
        return;
    };
    let packet = KernelDispatch::new(KernelObject::new(0), geometry)
        .with_group_segment_size(descriptor.group_segment_fixed_size.get())
        .with_private_segment_size(descriptor.private_segment_fixed_size.get());
    let mut memory = Memory(bytes.to_vec(), Duration::ZERO);
    let outcome = Execution::new(Launch::new(model, packet, descriptor), &mut memory).and_then(
        |mut execution| (0..4).try_for_each(|_| execution.run(&mut memory, 50).map(drop)),
    );
    if let Err(fault) = outcome {
        assert!(fault.status().is_error() && fault.to_string().starts_with("work-item"));
    }
});
