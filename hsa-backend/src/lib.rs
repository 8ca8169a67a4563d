//! HSA agents, queues, signals, memory and kernels.

pub mod code_object;
