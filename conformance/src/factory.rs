//! Where a rule gets its agent.

use std::fmt;
use std::sync::Arc;

use aql_shader::{Interpreter, Model};
use hsa_backend::Agent;
use hsa_backend::mock::{Mock, MockBuilder};

use crate::register_twins;

type OpenError = Box<dyn std::error::Error + Send + Sync>;

/// Changes a mock so that it has what a rule needs, such as gfx8's doorbell.
pub(crate) type Variant = fn(MockBuilder) -> MockBuilder;

/// The agent under test.
pub(crate) struct Subject {
    pub(crate) agent: Agent,
    /// The mock behind it, if there is one.
    pub(crate) mock: Option<Mock>,
    /// Where a second GPU comes from, if the user has named one.
    pub(crate) peer: Option<Factory>,
}

impl Subject {
    pub(crate) const fn new(agent: Agent, mock: Option<Mock>) -> Self {
        Self { agent, mock, peer: None }
    }
}

type Open = dyn Fn(Option<Variant>) -> Result<Subject, OpenError> + Send + Sync;

/// Gives each rule its agent.
#[derive(Clone)]
#[must_use]
pub struct Factory(Arc<Open>);

impl Factory {
    /// Calls `open` once for each rule. It may give a new agent or the same one every time.
    ///
    /// A rule that needs something that the agent lacks is skipped.
    pub fn new<E: Into<OpenError>>(
        open: impl Fn() -> Result<Agent, E> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |_| Ok(Subject::new(open().map_err(Into::into)?, None))))
    }

    /// Builds a new mock for each rule, with the kernels' twins registered.
    ///
    /// A rule that needs another target, doorbell, ring memory or quirk changes just that. All else,
    /// such as an [interceptor](MockBuilder::intercept), stays.
    pub fn mock(builder: MockBuilder) -> Self {
        Self(Arc::new(move |variant| {
            let mock = variant.unwrap_or(|same| same)(builder.clone()).build()?;
            register_twins(&mock);
            Ok(Subject::new(mock.agent(), Some(mock)))
        }))
    }

    /// As [`mock`](Self::mock), but the suite's real kernels run, in the interpreter of `aql-shader`.
    /// The twins run only on a target that it does not know, which some rules ask for.
    pub fn interpreting_mock(builder: MockBuilder) -> Self {
        Self(Arc::new(move |variant| {
            let builder = variant.unwrap_or(|same| same)(builder.clone());
            let mock = builder.clone().interpreter(Interpreter).build()?;
            match Model::for_target(mock.agent().info().isa.parse()?) {
                Some(_) => Ok(Subject::new(mock.agent(), Some(mock))),
                None => Self::mock(builder).subject(None),
            }
        }))
    }

    /// Passes each agent through `wrap`, which can put a [`Driver`](hsa_backend::driver::Driver) of
    /// its own around it.
    pub fn map(self, wrap: impl Fn(Agent) -> Agent + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |variant| {
            let subject = self.subject(variant)?;
            Ok(Subject { agent: wrap(subject.agent), ..subject })
        }))
    }

    /// Names a second GPU of the same runtime, for the rules that need two. A mock makes its own.
    pub fn with_peer(self, peer: Self) -> Self {
        Self(Arc::new(move |variant| {
            Ok(Subject { peer: Some(peer.clone()), ..self.subject(variant)? })
        }))
    }

    /// The agent that most rules get.
    pub fn open(&self) -> Result<Agent, OpenError> {
        Ok(self.subject(None)?.agent)
    }

    pub(crate) fn subject(&self, variant: Option<Variant>) -> Result<Subject, OpenError> {
        (self.0)(variant)
    }
}

impl From<Agent> for Factory {
    /// Gives every rule this one agent.
    fn from(agent: Agent) -> Self {
        Self::new(move || Ok::<_, OpenError>(agent.clone()))
    }
}

impl fmt::Debug for Factory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Factory").finish_non_exhaustive()
    }
}
