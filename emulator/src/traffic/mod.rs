//! A stand-in for tgen 1.1: its action graphs, its stream protocol and its log lines.
//!
//! It has the actions start, stream, pause and end, with streams of fixed size. It leaves out
//! Markov models, and with them the actions flow and traffic.

pub mod driver;
pub mod graph;
pub mod graphml;
pub mod log;
pub mod record;
pub mod socks;
pub mod stream;
pub mod transfer;
pub mod units;
pub mod wire;
