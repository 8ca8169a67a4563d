//! How order passes through a signal.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::{Mutex, MutexGuard};

use super::clock::Clock;
use crate::mock::machine::Machine;
use crate::mock::signal::SignalCell;
use crate::role::Role;

/// What those who have changed a signal knew. The value changes only under its lock, so nobody learns
/// of work whose change they have not seen.
#[derive(Debug, Default)]
pub(in crate::mock) struct SignalClock {
    clock: Mutex<Clock>,
    /// Whether it may hold what the host does not know. It spares a spinning thread the lock.
    has_news: AtomicBool,
}

impl SignalClock {
    pub(super) fn lock(&self) -> MutexGuard<'_, Clock> {
        self.clock.lock()
    }

    /// Makes a `change` of the value for an agent that is at `clock`.
    pub(super) fn publish<T>(&self, clock: &Clock, change: impl FnOnce() -> T) -> T {
        let mut own = self.lock();
        own.join(clock);
        // It is set before the value changes, and `load_on_host` reads it after the value.
        self.has_news.store(true, SeqCst);
        change()
    }

    pub(in crate::mock) fn load_on_host(&self, machine: &Machine, load: impl Fn() -> i64) -> i64 {
        let value = load();
        match Role::current() {
            Role::Program if self.has_news.load(SeqCst) => {
                let own = self.lock();
                machine.system.races.change_host(|host| host.join(&own));
                self.has_news.store(false, SeqCst);
                return load();
            }
            Role::Copy(done) => {
                let own = self.lock().clone();
                if let Ok(done) = SignalCell::find(machine, done) {
                    done.clock.lock().join(&own);
                }
            }
            Role::Program | Role::Bookkeeping => {}
        }
        value
    }

    /// Makes a `change` that builds on the old value.
    pub(in crate::mock) fn update_on_host<T>(
        &self,
        machine: &Machine,
        change: impl FnOnce() -> T,
    ) -> T {
        self.change_on_host(machine, Clock::join, change)
    }

    /// Makes a `change` that replaces the value, and so ends what earlier changes stood for.
    pub(in crate::mock) fn store_on_host(&self, machine: &Machine, change: impl FnOnce()) {
        self.change_on_host(machine, Clock::copy_from, change);
    }

    fn change_on_host<T>(
        &self,
        machine: &Machine,
        merge: impl FnOnce(&mut Clock, &Clock),
        change: impl FnOnce() -> T,
    ) -> T {
        let mut own = self.lock();
        if Role::current() == Role::Program {
            merge(&mut own, &machine.system.races.host.lock());
        } else {
            // A copy's signal has gathered that copy's clock, and is now being completed.
            self.has_news.store(true, SeqCst);
        }
        change()
    }
}
