//! The latest launches that HIP has logged.
//!
//! For each launch a thread logs the call, the arguments, the kernel's name and the packet, in that
//! order. The log level decides which of these appear.

use std::collections::VecDeque;
use std::sync::Arc;

use super::address::Argument;
use super::allocations::Allocations;
use super::evidence::Indices;
use super::packet::LoggedPacket;
use super::source::{Source, Thread};

/// How many launches are kept: of all processes together, and for one incident.
const MAX_LAUNCHES: usize = 4096;
const MAX_SUSPECTS: usize = 256;
const MAX_ARGUMENTS: usize = 64;
/// How many threads' states are remembered.
const MAX_THREADS: usize = 1024;

/// What a program asked of `hipLaunchKernel` or one of its like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Call {
    pub(super) grid: [u64; 3],
    pub(super) workgroup: [u64; 3],
    pub(super) dynamic_group_size: u64,
}

/// An argument that is passed by value.
#[derive(Debug)]
pub(super) struct Value {
    pub(super) index: u64,
    /// Its aligned 64-bit words, any of which may be a pointer.
    pub(super) words: Vec<u64>,
    /// Whether it is longer than the log shows.
    pub(super) is_cut: bool,
}

/// A packet as it was submitted.
#[derive(Clone, Debug)]
pub(super) struct Submission {
    pub(super) packet: LoggedPacket,
    pub(super) ring: Option<u64>,
    /// Here the write index is the packet's own id.
    pub(super) indices: Option<Indices>,
}

#[derive(Clone, Debug)]
pub(super) struct Launch {
    thread: Thread,
    /// HIP's number for the thread's current GPU at the time.
    device: u64,
    call: Option<Call>,
    /// The index of the last argument that was logged.
    last_index: Option<u64>,
    pub(super) arguments: Vec<Argument>,
    /// Whether a struct among its arguments is only partly in the log.
    pub(super) may_hide_pointers: bool,
    pub(super) kernel: Option<String>,
    submission: Option<Submission>,
}

impl Launch {
    pub(super) fn packet(&self) -> Option<&LoggedPacket> {
        self.submission.as_ref().map(|submission| &submission.packet)
    }

    pub(super) fn ring(&self) -> Option<u64> {
        self.submission.as_ref()?.ring
    }

    pub(super) fn indices(&self) -> Option<Indices> {
        self.submission.as_ref()?.indices
    }

    pub(super) fn has_logged_arguments(&self) -> bool {
        self.last_index.is_some()
    }

    fn add_pointers(&mut self, pointers: impl IntoIterator<Item = Argument>) {
        self.arguments.extend(pointers.into_iter().take(MAX_ARGUMENTS - self.arguments.len()));
    }

    /// Whether it is one of HIP's own copies and fills, whose bounds HIP checks.
    pub(super) fn is_built_in(&self) -> bool {
        self.kernel.as_ref().is_some_and(|name| name.starts_with("__amd_rocclr_"))
    }
}

#[derive(Debug, Default)]
struct ThreadState {
    /// What it last passed to `hipSetDevice`. A thread starts on GPU 0.
    device: u64,
    /// The size of the allocation whose call has yet to return.
    requested_size: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct History {
    launches: VecDeque<Arc<Launch>>,
    threads: VecDeque<(Thread, ThreadState)>,
    allocations: Allocations,
}

impl History {
    pub(super) fn add_call(&mut self, thread: Thread, call: Call) {
        self.launch(thread, |_| false).call = Some(call);
    }

    pub(super) fn add_argument(&mut self, thread: Thread, mut argument: Argument) {
        if let Some(buffer) = &argument.buffer {
            self.allocations.insert(thread.process(), buffer.range.clone());
        } else {
            let known = self.allocations.find(thread.process(), argument.pointer);
            argument.buffer = known.filter(|buffer| buffer.freed_at.is_some()).cloned();
        }
        self.launch_with_argument(thread, argument.index).add_pointers([argument]);
    }

    /// A word counts as a pointer if it points into a buffer that the log has shown.
    pub(super) fn add_value(&mut self, thread: Thread, Value { index, words, is_cut }: Value) {
        let pointers = words.into_iter().filter_map(|pointer| {
            let buffer = Some(self.allocations.find(thread.process(), pointer)?.clone());
            Some(Argument { index, pointer, buffer, is_in_struct: true })
        });
        let pointers: Vec<_> = pointers.collect();
        let launch = self.launch_with_argument(thread, index);
        launch.add_pointers(pointers);
        launch.may_hide_pointers |= is_cut;
    }

    pub(super) fn request_allocation(&mut self, thread: Thread, size: u64) {
        self.state_of(thread).requested_size = Some(size);
    }

    pub(super) fn finish_allocation(&mut self, thread: Thread, start: u64) {
        if let Some(size) = self.state_of(thread).requested_size.take() {
            self.allocations.insert(thread.process(), start..start.saturating_add(size));
        }
    }

    pub(super) fn free(&mut self, thread: Thread, start: u64, line: u64) {
        self.allocations.free(thread.process(), start, line);
    }

    pub(super) fn add_kernel(&mut self, thread: Thread, name: String) {
        self.launch(thread, |launch| launch.kernel.is_none()).kernel = Some(name);
    }

    pub(super) fn add_submission(&mut self, thread: Thread, submission: Submission) {
        self.launch(thread, |_| true).submission = Some(submission);
    }

    /// The thread's last call, which HIP has refused.
    pub(super) fn take_call(&mut self, thread: Thread) -> Option<Call> {
        let index = self.last_of(thread).filter(|&index| self.launches[index].kernel.is_none())?;
        self.launches.remove(index)?.call
    }

    pub(super) fn set_device(&mut self, thread: Thread, device: u64) {
        self.state_of(thread).device = device;
    }

    /// Forgets the process's launches on the thread's current GPU, which have all finished.
    pub(super) fn synchronize(&mut self, thread: Thread) {
        let finished = (thread.process(), self.state_of(thread).device);
        self.launches.retain(|launch| (launch.thread.process(), launch.device) != finished);
    }

    /// The launches of `source`, the latest first.
    pub(super) fn latest(&self, source: Source) -> Vec<Arc<Launch>> {
        let launched = self.launches.iter().rev().filter(|launch| {
            launch.kernel.is_some() || launch.submission.is_some() || !launch.arguments.is_empty()
        });
        launched
            .filter(|launch| launch.thread.source.matches(source))
            .take(MAX_SUSPECTS)
            .cloned()
            .collect()
    }

    fn state_of(&mut self, thread: Thread) -> &mut ThreadState {
        let known = self.threads.iter().rposition(|&(other, _)| other == thread);
        let index = known.unwrap_or_else(|| {
            if self.threads.len() == MAX_THREADS {
                self.threads.pop_front();
            }
            self.threads.push_back((thread, ThreadState::default()));
            self.threads.len() - 1
        });
        &mut self.threads[index].1
    }

    /// The launch that has the argument with this index.
    fn launch_with_argument(&mut self, thread: Thread, index: u64) -> &mut Launch {
        let index = Some(index);
        let launch = self.launch(thread, |it| it.kernel.is_none() && it.last_index < index);
        launch.last_index = index;
        launch
    }

    fn last_of(&self, thread: Thread) -> Option<usize> {
        self.launches.iter().rposition(|launch| launch.thread == thread)
    }

    /// The launch that the thread is logging if it `goes_on`, or else a new one.
    fn launch(&mut self, thread: Thread, goes_on: impl Fn(&Launch) -> bool) -> &mut Launch {
        let current = self.last_of(thread).filter(|&index| {
            self.launches[index].submission.is_none() && goes_on(&self.launches[index])
        });
        let index = current.unwrap_or_else(|| {
            if self.launches.len() == MAX_LAUNCHES {
                self.launches.pop_front();
            }
            let launch = Launch {
                thread,
                device: self.state_of(thread).device,
                call: None,
                last_index: None,
                arguments: Vec::new(),
                may_hide_pointers: false,
                kernel: None,
                submission: None,
            };
            self.launches.push_back(Arc::new(launch));
            self.launches.len() - 1
        });
        Arc::make_mut(&mut self.launches[index])
    }
}
