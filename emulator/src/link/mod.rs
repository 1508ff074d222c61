//! The network between the hosts: each path's latency, jitter and loss, then the receiver's
//! downlink. Uplinks are not here: the sender's kernel shapes them, so that its sockets block.
//!
//! Only `socket`, `capture` and `forwarder` do I/O. Times are monotonic nanoseconds.

pub mod capture;
pub mod config;
pub mod downlink;
pub mod forwarder;
pub mod frame;
pub mod lateness;
pub mod network;
pub mod path;
pub mod socket;
