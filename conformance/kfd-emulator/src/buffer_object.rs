//! Buffer objects: libdrm's handles of an allocation, each on one GPU.

use std::collections::HashMap;
use std::sync::Arc;

use rustix::io::Errno;

use crate::allocation::Allocation;
use crate::model::GpuIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BufferObjectId(pub(crate) u32);

pub(crate) struct BufferObject {
    pub(crate) gpu: GpuIndex,
    pub(crate) allocation: Arc<Allocation>,
    /// Its mappings, by first address.
    pub(crate) mapped: HashMap<u64, Arc<Allocation>>,
}

#[derive(Default)]
pub(crate) struct BufferObjects {
    by_id: HashMap<BufferObjectId, BufferObject>,
    ids_issued: u32,
}

impl BufferObjects {
    pub(crate) fn insert(&mut self, gpu: GpuIndex, allocation: Arc<Allocation>) -> BufferObjectId {
        self.ids_issued += 1;
        let id = BufferObjectId(self.ids_issued);
        self.by_id.insert(id, BufferObject { gpu, allocation, mapped: HashMap::new() });
        id
    }

    pub(crate) fn remove(&mut self, id: BufferObjectId) -> Result<BufferObject, Errno> {
        self.by_id.remove(&id).ok_or(Errno::NOENT)
    }

    pub(crate) fn get(&mut self, id: BufferObjectId) -> Result<&mut BufferObject, Errno> {
        self.by_id.get_mut(&id).ok_or(Errno::NOENT)
    }
}
