//! Finds the link that a datagram belongs to. Peers choose some keys, hence SipHash.

use std::collections::HashMap;
use std::net::SocketAddr;

use crate::LinkId;

/// Bytes in the connection IDs that we choose.
pub const ID_LEN: usize = 8;

/// A link's addresses never change, so each key includes the peer's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// A connection ID, padded, and its length.
    Id(SocketAddr, [u8; quiche::MAX_CONN_ID_LEN], usize),
    /// The token that ends a stateless reset from the peer.
    Reset(SocketAddr, u128),
}

impl Key {
    pub fn id(peer: SocketAddr, id: &[u8]) -> Option<Self> {
        let mut padded = [0; quiche::MAX_CONN_ID_LEN];
        padded.get_mut(..id.len())?.copy_from_slice(id);
        Some(Self::Id(peer, padded, id.len()))
    }

    pub fn reset(peer: SocketAddr, datagram: &[u8]) -> Option<Self> {
        Some(Self::Reset(peer, u128::from_be_bytes(*datagram.last_chunk()?)))
    }
}

#[derive(Default)]
pub struct Routes {
    links: HashMap<Key, LinkId>,
    keys: HashMap<LinkId, Vec<Key>>,
}

impl Routes {
    pub fn find(&self, key: Option<Key>) -> Option<LinkId> {
        self.links.get(&key?).copied()
    }

    /// Adds a route, unless another link has the key.
    pub fn add(&mut self, key: Option<Key>, link: LinkId) {
        if let Some(key) = key
            && *self.links.entry(key).or_insert(link) == link
        {
            self.keys.entry(link).or_default().push(key);
        }
    }

    pub fn remove(&mut self, link: LinkId) {
        for key in self.keys.remove(&link).unwrap_or_default() {
            self.links.remove(&key);
        }
    }
}
