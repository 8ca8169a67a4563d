//! The latest launches that HIP has logged.
//!
//! For each launch a thread logs the call, the arguments, the kernel's name and the packet, in that
//! order. The log level decides which of these appear.

use std::collections::VecDeque;
use std::sync::Arc;

use super::address::Argument;
use super::evidence::Indices;
use super::packet::LoggedPacket;
use super::source::{Source, Thread};

/// How many launches are kept: of all processes together, and for one incident.
const MAX_LAUNCHES: usize = 4096;
const MAX_SUSPECTS: usize = 256;
const MAX_ARGUMENTS: usize = 64;
/// How many threads' current GPUs are remembered.
const MAX_THREADS: usize = 1024;

/// What a program asked of `hipLaunchKernel` or one of its like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Call {
    pub(super) grid: [u64; 3],
    pub(super) workgroup: [u64; 3],
    pub(super) dynamic_group_size: u64,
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
    pub(super) arguments: Vec<Argument>,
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

    /// Whether it is one of HIP's own copies and fills, whose bounds HIP checks.
    pub(super) fn is_built_in(&self) -> bool {
        self.kernel.as_ref().is_some_and(|name| name.starts_with("__amd_rocclr_"))
    }
}

#[derive(Debug, Default)]
pub(super) struct History {
    launches: VecDeque<Arc<Launch>>,
    /// What each thread last passed to `hipSetDevice`.
    current_devices: VecDeque<(Thread, u64)>,
}

impl History {
    pub(super) fn add_call(&mut self, thread: Thread, call: Call) {
        self.launch(thread, |_| false).call = Some(call);
    }

    pub(super) fn add_argument(&mut self, thread: Thread, argument: Argument) {
        let launch = self.launch(thread, |launch| {
            launch.kernel.is_none()
                && launch.arguments.last().is_none_or(|last| last.index < argument.index)
        });
        if launch.arguments.len() < MAX_ARGUMENTS {
            launch.arguments.push(argument);
        }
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
        self.current_devices.retain(|&(other, _)| other != thread);
        if self.current_devices.len() == MAX_THREADS {
            self.current_devices.pop_front();
        }
        self.current_devices.push_back((thread, device));
    }

    /// Forgets the process's launches on the thread's current GPU, which have all finished.
    pub(super) fn synchronize(&mut self, thread: Thread) {
        let finished = (thread.source, thread.pid, self.device_of(thread));
        self.launches
            .retain(|launch| (launch.thread.source, launch.thread.pid, launch.device) != finished);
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

    /// A thread starts on GPU 0.
    fn device_of(&self, thread: Thread) -> u64 {
        let entry = self.current_devices.iter().rfind(|&&(other, _)| other == thread);
        entry.map_or(0, |&(_, device)| device)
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
                device: self.device_of(thread),
                call: None,
                arguments: Vec::new(),
                kernel: None,
                submission: None,
            };
            self.launches.push_back(Arc::new(launch));
            self.launches.len() - 1
        });
        Arc::make_mut(&mut self.launches[index])
    }
}
