//! Reads the value after a key, as each form of record spells it.

use super::Parser;
use crate::dump::Cause;
use crate::dump::log::Opening;
use crate::dump::log::keys::{Field, Key};
use crate::dump::log::number::FollowedBy;

impl Parser<'_, '_, '_> {
    pub(super) fn value(&mut self, key: Key) -> Result<(), Cause> {
        let bad = Cause::BadValue { field: key.name };
        if self.opening == Opening::Struct {
            return self.member(key);
        }
        if key.field == Field::Condition {
            let code = ["eq", "ne", "lt", "gte"]
                .iter()
                .position(|name| self.cursor.eat(name))
                .ok_or(bad)?;
            return self.record.push(key.field, code as u64);
        }
        if self.cursor.eat("[") {
            while !self.cursor.eat("]") {
                self.element(key, FollowedBy::List)?;
                self.cursor.eat(",");
            }
            return if self.record.has(key.field) { Ok(()) } else { Err(bad) };
        }
        if self.opening == Opening::Rocprofiler {
            self.element(key, FollowedBy::List)?;
            let is_whole = key.field != Field::Completion || self.cursor.eat("]");
            return is_whole.then_some(()).ok_or(bad);
        }
        if matches!(key.field, Field::Grid | Field::Workgroup) {
            for _ in 0..2 {
                self.element(key, FollowedBy::List)?;
                self.cursor.eat(",").then_some(()).ok_or(bad)?;
            }
        }
        self.is_fault_dump |= self.cursor.look(|cursor| cursor.eat("0x0x"));
        self.element(key, FollowedBy::Key)?;
        // A fault dump starts a new line here, where a log line has a comma.
        if matches!((key.field, self.opening), (Field::Setup, Opening::Header)) {
            self.is_fault_dump |= !self.cursor.look(|cursor| cursor.eat(","));
        }
        Ok(())
    }

    /// Reads a member as gdb prints it: `-1`, `{handle = 64}`, or an array of those in braces.
    fn member(&mut self, key: Key) -> Result<(), Cause> {
        let mut depth = 0;
        loop {
            while self.cursor.eat("{") {
                depth += 1;
            }
            self.cursor.attempt(|cursor| (cursor.eat("handle") && cursor.eat("=")).then_some(()));
            let is_negative = self.cursor.eat("-");
            let value = self.cursor.number(key, FollowedBy::List)?;
            self.record.push(key.field, if is_negative { value.wrapping_neg() } else { value })?;
            while depth > 0 && self.cursor.eat("}") {
                depth -= 1;
            }
            if depth == 0 {
                return Ok(());
            }
            self.cursor.eat(",").then_some(()).ok_or(Cause::BadValue { field: key.name })?;
        }
    }

    pub(super) fn element(&mut self, key: Key, then: FollowedBy) -> Result<(), Cause> {
        let value = self.cursor.number(key, then)?;
        self.record.push(key.field, value)
    }
}
