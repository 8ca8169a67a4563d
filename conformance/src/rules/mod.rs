//! The rules, a file for each topic.
//!
//! A *marker* is a barrier-AND with no dependencies. A *gate* is a signal that the host holds above
//! 0, with a barrier waiting for it. No rule assumes that nothing runs before its doorbell, that the
//! read index says anything about completion, or that a retired slot keeps its body.

use crate::Rule;

/// Lists a topic's rules: id, class, risk, function, the mock's variant if any, source, statement.
macro_rules! rules {
    ($($id:literal $class:ident $risk:ident $body:ident $(on $variant:ident)? [$source:literal] $statement:literal;)*) => {
        pub(super) const RULES: &[$crate::Rule] = &[$($crate::Rule {
            id: $id,
            statement: $statement,
            source: $source,
            class: $crate::Class::$class,
            risk: $crate::Risk::$risk,
            variant: rules!(@variant $($variant)?),
            body: $body,
        }),*];
    };
    (@variant) => { None };
    (@variant $variant:ident) => { Some($crate::rules::variants::$variant) };
}

mod agent_dispatch;
mod amd;
mod barrier;
mod dispatch;
mod doorbell;
mod error;
mod fence;
mod index;
mod order;
mod producer;
mod queue;
mod signal;

pub(crate) const TOPICS: &[&[Rule]] = &[
    queue::RULES,
    index::RULES,
    doorbell::RULES,
    order::RULES,
    fence::RULES,
    barrier::RULES,
    signal::RULES,
    dispatch::RULES,
    agent_dispatch::RULES,
    error::RULES,
    amd::RULES,
    producer::RULES,
];

/// What a rule can ask of the mock. Any other agent comes as it is, so the rule still checks.
mod variants {
    use aql_core::{GfxTarget, SignalKind};
    use aql_queue::RingMemory;
    use hsa_backend::mock::{MockBuilder, Quirks};

    pub(super) fn gfx803(mock: MockBuilder) -> MockBuilder {
        mock.target(const { GfxTarget::new(8, 0, 3).unwrap() })
    }

    pub(super) fn gfx1250(mock: MockBuilder) -> MockBuilder {
        mock.target(const { GfxTarget::new(12, 5, 0).unwrap() })
    }

    pub(super) fn user_doorbell(mock: MockBuilder) -> MockBuilder {
        mock.doorbell(SignalKind::USER)
    }

    pub(super) fn write_combined(mock: MockBuilder) -> MockBuilder {
        mock.ring_memory(RingMemory::WriteCombined)
    }

    pub(super) fn eager_and_write_combined(mock: MockBuilder) -> MockBuilder {
        write_combined(mock).quirks(Quirks::EAGER)
    }

    pub(super) fn lazy(mock: MockBuilder) -> MockBuilder {
        mock.quirks(Quirks::empty())
    }

    pub(super) fn early_retirement(mock: MockBuilder) -> MockBuilder {
        mock.quirks(Quirks::EARLY_RETIREMENT)
    }
}
