//! The rules, a file for each topic.
//!
//! A rule is a function that takes a [`Fixture`](crate::fixture::Fixture), named `f`. The fixture's
//! module defines *marker* and *gate*. No rule assumes that nothing runs before its doorbell, that the read
//! index says anything about completion, or that a retired slot keeps its body.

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
mod field;
mod header;
mod index;
mod kernel;
mod limit;
mod order;
mod producer;
mod queue;
mod race;
mod random;
mod reuse;
mod signal;
mod system;
mod undefined;
mod window;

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
    header::RULES,
    field::RULES,
    limit::RULES,
    undefined::RULES,
    reuse::RULES,
    race::RULES,
    random::RULES,
    system::RULES,
    kernel::RULES,
    window::RULES,
];

/// Changes that a rule can ask of the mock. Other agents cannot be changed, so the rule must still
/// check that its agent has what it needs.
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

    /// For kernels that have no twin.
    pub(super) fn interpreting(mock: MockBuilder) -> MockBuilder {
        mock.interpreter(aql_shader::Interpreter)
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
