//! Events: what a sleeping thread waits on, and an interrupt sets.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use rustix::io::Errno;

use crate::abi::{self, MemoryException, WaitEntry};

/// Signal events are numbered by their slot in the event page, which holds this many.
const SIGNAL_EVENTS: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EventId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WaitFor {
    Any,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WaitOutcome {
    Ready,
    TimedOut,
}

#[derive(Debug)]
struct Event {
    event_type: u32,
    auto_reset: bool,
    latched: bool,
    /// One more than the number of times that it has been set.
    age: u64,
    /// The age when each thread last stopped waiting for it.
    ///
    /// A runtime that tracks no ages shares one event among threads, and hangs if one of them uses
    /// up another's wake-up. Tracking ages for it costs only early returns, which waits allow, so
    /// only the latest threads are kept.
    ages_seen: VecDeque<(ThreadId, u64)>,
    waiters: usize,
    fault: Option<MemoryException>,
}

impl Event {
    fn set(&mut self) {
        // An auto-reset event is used up by the threads that it wakes.
        self.latched = !self.auto_reset || self.waiters == 0;
        self.age += 1;
    }

    fn age_seen(&self) -> u64 {
        let this = this_thread();
        self.ages_seen.iter().find(|(thread, _)| *thread == this).map_or(1, |&(_, age)| age)
    }

    fn note_age_seen(&mut self) {
        let this = this_thread();
        self.ages_seen.retain(|(thread, _)| *thread != this);
        self.ages_seen.truncate(31);
        self.ages_seen.push_front((this, self.age));
    }
}

type ThreadId = libc::pid_t;

fn this_thread() -> ThreadId {
    rustix::thread::gettid().as_raw_nonzero().get()
}

#[derive(Debug, Default)]
pub(crate) struct Events {
    table: Mutex<BTreeMap<EventId, Event>>,
    changed: Condvar,
}

impl Events {
    pub(crate) fn create(&self, request: &abi::CreateEvent) -> Result<EventId, Errno> {
        let ids = match request.event_type {
            abi::EVENT_TYPE_SIGNAL => 1..SIGNAL_EVENTS,
            _ => SIGNAL_EVENTS..u32::MAX,
        };
        let mut table = self.table.lock().unwrap();
        let mut used = table.range(EventId(ids.start)..).map(|(&id, _)| id);
        let id = ids.map(EventId).find(|&id| used.next() != Some(id)).ok_or(Errno::NOSPC)?;
        let event = Event {
            event_type: request.event_type,
            auto_reset: request.auto_reset != 0,
            latched: false,
            age: 1,
            ages_seen: VecDeque::new(),
            waiters: 0,
            fault: None,
        };
        table.insert(id, event);
        Ok(id)
    }

    pub(crate) fn destroy(&self, id: EventId) -> Result<(), Errno> {
        self.table.lock().unwrap().remove(&id).ok_or(Errno::INVAL)?;
        self.changed.notify_all();
        Ok(())
    }

    pub(crate) fn set(&self, id: EventId) -> Result<(), Errno> {
        let mut table = self.table.lock().unwrap();
        let event = table.get_mut(&id).ok_or(Errno::INVAL)?;
        event.set();
        if event.waiters > 0 {
            drop(table);
            self.changed.notify_all();
        }
        Ok(())
    }

    /// Sets each signal event that a kernel's interrupt may mean. An old device library gives only
    /// the id's low 8 bits, and waits allow an early return.
    pub(crate) fn set_by_partial_id(&self, id: u32) {
        let step = if id < 256 { 256 } else { SIGNAL_EVENTS as usize };
        for id in (id..SIGNAL_EVENTS).step_by(step) {
            // The real driver also ignores an interrupt that has no event.
            let _ = self.set(EventId(id));
        }
    }

    pub(crate) fn reset(&self, id: EventId) -> Result<(), Errno> {
        self.table.lock().unwrap().get_mut(&id).ok_or(Errno::INVAL)?.latched = false;
        Ok(())
    }

    pub(crate) fn raise_memory_fault(&self, fault: MemoryException) {
        let mut table = self.table.lock().unwrap();
        for event in table.values_mut().filter(|event| event.event_type == abi::EVENT_TYPE_MEMORY) {
            event.fault = Some(fault);
            event.set();
        }
        self.changed.notify_all();
    }

    /// Sleeps until the events are set, and fills in the entries of those that are.
    pub(crate) fn wait(
        &self,
        entries: &mut [WaitEntry],
        wait_for: WaitFor,
        timeout: Duration,
    ) -> Result<WaitOutcome, Errno> {
        let ids: Vec<_> = entries.iter().map(|entry| EventId(entry.event_id)).collect();
        let mut table = self.table.lock().unwrap();
        if !ids.iter().all(|id| table.contains_key(id)) {
            return Err(Errno::INVAL);
        }

        // An entry is ready once its event's age differs from the one noted here.
        let mut ages = Vec::with_capacity(ids.len());
        for (id, entry) in ids.iter().zip(&*entries) {
            let event = table.get_mut(id).ok_or(Errno::INVAL)?;
            ages.push(match (event.latched, event.event_type, entry.data[0]) {
                (true, ..) => 0,
                (false, abi::EVENT_TYPE_SIGNAL, 0) => event.age_seen(),
                (false, abi::EVENT_TYPE_SIGNAL, last_seen) => last_seen,
                (false, ..) => event.age,
            });
            event.latched &= !event.auto_reset;
            event.waiters += 1;
        }
        let asleep = |table: &mut BTreeMap<EventId, Event>| {
            let mut unset = (ids.iter().zip(&ages))
                .map(|(id, &age)| table.get(id).is_some_and(|event| event.age == age));
            match wait_for {
                WaitFor::Any => unset.all(|unset| unset),
                WaitFor::All => unset.any(|unset| unset),
            }
        };
        let (mut table, sleep) = self.changed.wait_timeout_while(table, timeout, asleep).unwrap();

        let mut outcome =
            Ok(if sleep.timed_out() { WaitOutcome::TimedOut } else { WaitOutcome::Ready });
        for ((id, age), entry) in ids.iter().zip(ages).zip(entries) {
            let Some(event) = table.get_mut(id) else {
                outcome = Err(Errno::IO);
                continue;
            };
            event.waiters = event.waiters.saturating_sub(1);
            match event.fault {
                _ if event.age == age => {}
                Some(fault) => entry.data = zerocopy::transmute!(fault),
                None if entry.data[0] != 0 => entry.data[0] = event.age,
                None => event.note_age_seen(),
            }
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    fn signal_event(events: &Events) -> Result<EventId, Errno> {
        events.create(&abi::CreateEvent { auto_reset: 1, ..FromZeros::new_zeroed() })
    }

    fn poll(events: &Events, id: EventId, age: u64) -> (WaitOutcome, u64) {
        let mut entry =
            [WaitEntry { event_id: id.0, data: [age, 0, 0, 0], ..FromZeros::new_zeroed() }];
        (events.wait(&mut entry, WaitFor::Any, Duration::ZERO).unwrap(), entry[0].data[0])
    }

    #[test]
    fn a_set_event_ends_one_wait_and_every_wait_with_an_older_age() {
        let events = Events::default();
        let id = signal_event(&events).unwrap();
        events.set(id).unwrap();
        assert_eq!(poll(&events, id, 0), (WaitOutcome::Ready, 0));
        assert_eq!(poll(&events, id, 0), (WaitOutcome::TimedOut, 0));
        assert_eq!(poll(&events, id, 1), (WaitOutcome::Ready, 2));
        assert_eq!(poll(&events, id, 2), (WaitOutcome::TimedOut, 2));
    }

    #[test]
    fn one_thread_cannot_use_up_the_wake_up_of_another() {
        let events = Events::default();
        // The second event has the first one's id, and reaches the same age.
        for _ in 0..2 {
            let id = signal_event(&events).unwrap();
            events.set(id).unwrap();
            std::thread::scope(|scope| drop(scope.spawn(|| poll(&events, id, 0))));
            assert_eq!(poll(&events, id, 0), (WaitOutcome::Ready, 0));
            events.destroy(id).unwrap();
        }
    }

    #[test]
    fn signal_events_run_out_and_their_slots_are_reused() {
        let events = Events::default();
        assert_eq!(std::iter::from_fn(|| signal_event(&events).ok()).count(), 4095);
        events.destroy(EventId(7)).unwrap();
        assert_eq!(signal_event(&events), Ok(EventId(7)));
    }
}
