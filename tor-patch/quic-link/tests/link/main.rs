//! Two endpoints in memory, with explicit flights of packets between them.

mod bad_peers;
mod framing;
mod lifetime;
mod pair;
mod raw;
mod streams;
