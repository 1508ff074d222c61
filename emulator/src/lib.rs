//! The programs of torquic's kernel engine: a link emulator and a stand-in for tgen.

pub mod link;
pub mod os;
pub mod traffic;
