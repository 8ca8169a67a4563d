//! The agent interface, as a user meets it on the mock.

mod batches;
mod caches;
mod failures;
mod golden;
mod launches;
mod lifetimes;
mod lowering;
mod mistakes;
mod running_kernels;
mod soft_queues;
mod support;
