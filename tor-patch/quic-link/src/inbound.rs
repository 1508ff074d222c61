//! Which circuit streams have data for Tor, and which of them back-pressure holds.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Inbound {
    /// Streams to read, in turn.
    turns: VecDeque<u64>,
    /// The same streams, so that none has two turns.
    queued: FxHashSet<u64>,
    /// When each held stream was paused.
    paused: BTreeMap<u64, Instant>,
}

impl Inbound {
    pub fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    pub fn offer(&mut self, stream: u64) {
        if !self.paused.contains_key(&stream) && self.queued.insert(stream) {
            self.turns.push_back(stream);
        }
    }

    pub fn next_turn(&mut self) -> Option<u64> {
        loop {
            let stream = self.turns.pop_front()?;
            self.queued.remove(&stream);
            if !self.paused.contains_key(&stream) {
                return Some(stream);
            }
        }
    }

    pub fn pause(&mut self, stream: u64, now: Instant) {
        self.paused.entry(stream).or_insert(now);
    }

    pub fn resume(&mut self, stream: u64) {
        if self.paused.remove(&stream).is_some() {
            self.offer(stream);
        }
    }

    /// Held streams, each with the time it was paused.
    pub fn paused(&self) -> impl Iterator<Item = (u64, Instant)> + '_ {
        self.paused.iter().map(|(&stream, &since)| (stream, since))
    }
}
