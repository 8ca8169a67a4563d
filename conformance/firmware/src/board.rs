//! What a port provides.

use core::time::Duration;

use aql_queue::Burst;
use aql_window::{Capabilities, Signal, Word};

/// What differs from one chip to the next.
pub trait Board {
    /// The agent's name in reports.
    const NAME: &str;
    /// What the board adds to the agent's own capabilities.
    const CAPABILITIES: Capabilities;

    /// How slots are copied from a ring.
    type Burst: Burst + Default;

    /// The time since some fixed moment.
    fn now() -> Duration;

    /// Copies a kernel's input from the window.
    fn read(words: &[Word], bytes: &mut [u8]) {
        Word::read_all(words, bytes);
    }

    /// Adds to a signal with release order. Additions may take effect later, but in order.
    fn add(signal: &'static Signal, amount: i64) {
        signal.add(amount);
    }

    /// Waits until every addition has taken effect.
    fn drain() {}
}
