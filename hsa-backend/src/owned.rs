//! What a driver has made, tied to the agents that can reach it.

use std::ops::Deref;
use std::{fmt, mem};

use aql_core::DeviceAddress;
use parking_lot::Mutex;

use crate::{Agent, Error};

/// A driver's signal, memory or code. It is leaked, not freed, if one of its agents may still be
/// running raw packets of a queue that could not be stopped.
pub(crate) struct Owned<T: ?Sized> {
    object: Option<Box<T>>,
    /// What keeps alive the thing that `object` only views. It is dropped after that.
    lender: Option<Box<dyn Send + Sync>>,
    agent: Agent,
    /// The other devices that it has been shared with.
    peers: Mutex<Vec<Agent>>,
}

impl<T: ?Sized> Owned<T> {
    pub(crate) fn new(agent: Agent, object: Box<T>) -> Self {
        Self { object: Some(object), lender: None, agent, peers: Mutex::default() }
    }

    pub(crate) fn lent_by(mut self, lender: impl Send + Sync + 'static) -> Self {
        self.lender = Some(Box::new(lender));
        self
    }

    #[inline]
    pub(crate) fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Lets `agent` use it, once `grant` has succeeded. An error calls it `what`.
    pub(crate) fn share_with(
        &self,
        agent: &Agent,
        what: &'static str,
        grant: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !self.agent.system().is(agent.system()) {
            return Err(Error::ForeignHandle(what));
        }
        let mut peers = self.peers.lock();
        if !peers.iter().chain([&self.agent]).any(|known| known.is_same_device(agent)) {
            grant()?;
            peers.push(agent.clone());
        }
        Ok(())
    }

    /// Refuses an `agent` that cannot use it. An error calls it the `what` at `address`.
    #[inline]
    pub(crate) fn check_usable_by(
        &self,
        agent: &Agent,
        what: &'static str,
        address: DeviceAddress,
    ) -> Result<(), Error> {
        if self.agent.is_same_device(agent) {
            return Ok(());
        }
        self.check_shared_with(agent, what, address)
    }

    fn check_shared_with(
        &self,
        agent: &Agent,
        what: &'static str,
        address: DeviceAddress,
    ) -> Result<(), Error> {
        if self.peers.lock().iter().any(|peer| peer.is_same_device(agent)) {
            Ok(())
        } else if self.agent.system().is(agent.system()) {
            let (owner, user) = (self.agent.info().node, agent.info().node);
            Err(Error::NotShared { what, address, owner, user })
        } else {
            Err(Error::ForeignHandle(what))
        }
    }
}

impl<T: ?Sized> Deref for Owned<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.object.as_ref().expect("only `drop` takes the object")
    }
}

impl<T: ?Sized> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.peers.get_mut().iter().chain([&self.agent]).all(Agent::may_free) {
            mem::forget((self.object.take(), self.lender.take()));
        }
    }
}

impl<T: fmt::Debug + ?Sized> fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
