//! What a fault is, and how it gets into the mock.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex};

use aql_conformance::Factory;
use hsa_backend::Agent;
use hsa_backend::driver::ErrorSink;
use hsa_backend::mock::Mock;

use crate::processor::{self, ProcessorHooks};
use crate::queue::QueueHooks;
use crate::runtime::{DriverHooks, FaultyDriver, SignalHooks};
use crate::window::{self, Flaw};

#[derive(Clone, Copy)]
pub(crate) struct Fault {
    pub(crate) rule: &'static str,
    /// What the agent does wrong, to be printed after "an agent that".
    pub(crate) description: &'static str,
    /// Words that the rule's failure must have. Where timing decides, `|` separates the choices.
    pub(crate) symptom: &'static str,
    pub(crate) inject: fn(&mut Hooks),
}

pub(crate) const fn fault(
    rule: &'static str,
    description: &'static str,
    symptom: &'static str,
    inject: fn(&mut Hooks),
) -> Fault {
    Fault { rule, description, symptom, inject }
}

/// Every call that a fault can replace.
#[derive(Clone, Copy)]
pub(crate) struct Hooks {
    pub(crate) driver: DriverHooks,
    pub(crate) signal: SignalHooks,
    pub(crate) queue: QueueHooks,
    pub(crate) processor: ProcessorHooks,
    /// If set, the agent is one behind a window, and not the mock.
    pub(crate) window: Option<Flaw>,
}

impl Hooks {
    pub(crate) const HONEST: Self = Self {
        driver: DriverHooks::HONEST,
        signal: SignalHooks::HONEST,
        queue: QueueHooks::HONEST,
        processor: ProcessorHooks::HONEST,
        window: None,
    };

    /// For one run of one rule.
    pub(crate) fn factory(self) -> Factory {
        if let Some(flaw) = self.window {
            return window::factory(flaw);
        }
        let agent_state = Arc::new(AgentState::default());
        let shared = Arc::clone(&agent_state);
        let mock = Mock::builder()
            .intercept(move |wiring| processor::wrap(wiring, self.processor, &shared));
        Factory::mock(mock)
            .map(move |honest| Agent::new(FaultyDriver::new(honest, self, &agent_state)))
    }
}

/// What the wrappers of one agent share.
#[derive(Default)]
pub(crate) struct AgentState {
    /// A number in which a fault may keep its state.
    pub(crate) scratch: AtomicI64,
    /// The mock, until its wrapper is dropped.
    pub(crate) honest: Mutex<Option<Agent>>,
    pub(crate) sinks: Mutex<Vec<ErrorSink>>,
    doorbells: Mutex<HashMap<u64, Arc<DoorbellState>>>,
}

/// What the two sides' wrappers of one queue share.
#[derive(Default)]
pub(crate) struct DoorbellState {
    /// The id after the one that was rung last.
    pub(crate) latest: AtomicU64,
    pub(crate) is_direct: AtomicBool,
}

impl AgentState {
    pub(crate) fn doorbell(&self, queue: u64) -> Arc<DoorbellState> {
        Arc::clone(self.doorbells.lock().unwrap().entry(queue).or_default())
    }
}
