//! Stateless answers to strangers: Retry tokens (RFC 9000, 8.1.2) and resets (10.3).

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use boring::hash::hmac_sha256;

const TAG_LEN: usize = 16;
const TOKEN_LIFETIME: Duration = Duration::from_secs(10);
/// The shortest packet that a peer can take for a reset.
const MIN_RESET_LEN: usize = 21;
const MAX_RESET_LEN: usize = 43;
const RESETS_PER_SECOND: u32 = 1000;

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    boring::rand::rand_bytes(&mut bytes).expect("BoringSSL aborts rather than fail here");
    bytes
}

fn tag(key: &[u8; 32], message: &[u8]) -> [u8; TAG_LEN] {
    let digest = hmac_sha256(key, message).expect("HMAC-SHA256 takes any input");
    std::array::from_fn(|i| digest[i])
}

pub struct Admission {
    /// Signs Retry tokens; new in every process.
    retry_key: [u8; 32],
    /// Makes reset tokens; the caller keeps it the same across restarts.
    reset_key: [u8; 32],
    /// Tokens count their age from here.
    epoch: Instant,
    /// The current second, and the resets sent in it.
    resets: (u64, u32),
}

impl Admission {
    pub fn new(reset_key: [u8; 32], now: Instant) -> Self {
        Self { retry_key: random(), reset_key, epoch: now, resets: (0, 0) }
    }

    fn seconds(&self, now: Instant) -> u64 {
        now.duration_since(self.epoch).as_secs()
    }

    fn retry_tag(&self, body: &[u8], peer: SocketAddr, new_id: &[u8]) -> [u8; TAG_LEN] {
        let context = format!("{peer} {} ", new_id.len());
        tag(&self.retry_key, &[context.as_bytes(), new_id, body].concat())
    }

    /// A token that only `peer` can use, with the connection ID `new_id`, for a short time.
    pub fn retry_token(
        &self,
        peer: SocketAddr,
        first_id: &[u8],
        new_id: &[u8],
        now: Instant,
    ) -> Vec<u8> {
        let body = [&self.seconds(now).to_be_bytes(), first_id].concat();
        [&self.retry_tag(&body, peer, new_id), &body[..]].concat()
    }

    /// The connection ID that the peer first used, if the token is good.
    pub fn check_token<'a>(
        &self,
        token: &'a [u8],
        peer: SocketAddr,
        new_id: &[u8],
        now: Instant,
    ) -> Option<&'a [u8]> {
        let (claimed, body) = token.split_first_chunk::<TAG_LEN>()?;
        let (issued, first_id) = body.split_first_chunk()?;
        let age = self.seconds(now).checked_sub(u64::from_be_bytes(*issued))?;
        let genuine = boring::memcmp::eq(claimed, &self.retry_tag(body, peer, new_id));
        (genuine && age <= TOKEN_LIFETIME.as_secs()).then_some(first_id)
    }

    /// Bound to the address, or anyone who saw a link's ID could ask for its token (RFC 9000, 21.11).
    pub fn reset_token(&self, peer: SocketAddr, id: &[u8]) -> u128 {
        u128::from_be_bytes(tag(&self.reset_key, &[format!("{peer} ").as_bytes(), id].concat()))
    }

    /// A reset, shorter than its trigger so that two endpoints cannot keep it up.
    pub fn reset(
        &mut self,
        peer: SocketAddr,
        id: &[u8],
        trigger_len: usize,
        now: Instant,
    ) -> Option<Vec<u8>> {
        if self.resets.0 != self.seconds(now) {
            self.resets = (self.seconds(now), 0);
        }
        if trigger_len <= MIN_RESET_LEN || self.resets.1 >= RESETS_PER_SECOND {
            return None;
        }
        self.resets.1 += 1;
        let mut packet = random::<MAX_RESET_LEN>().to_vec();
        packet.truncate(MAX_RESET_LEN.min(trigger_len - 1) - TAG_LEN);
        packet[0] = 0x40 | (packet[0] & 0x3f);
        packet.extend(self.reset_token(peer, id).to_be_bytes());
        Some(packet)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_token_is_bound_to_address_id_and_time() {
        let now = Instant::now();
        let admission = Admission::new([1; 32], now);
        let peer = "127.0.0.1:1000".parse().unwrap();
        let token = admission.retry_token(peer, b"first id", b"second", now);
        let check = |token: &[u8], peer, id: &[u8], now| {
            admission.check_token(token, peer, id, now).map(<[u8]>::to_vec)
        };

        assert_eq!(check(&token, peer, b"second", now), Some(b"first id".to_vec()));
        assert_eq!(check(&token, "127.0.0.2:1000".parse().unwrap(), b"second", now), None);
        assert_eq!(check(&token, peer, b"third", now), None);
        assert_eq!(check(&token, peer, b"second", now + 2 * TOKEN_LIFETIME), None);
        for i in 0..token.len() {
            let mut forged = token.clone();
            forged[i] ^= 1;
            assert_eq!(check(&forged, peer, b"second", now), None);
            assert_eq!(check(&token[..i], peer, b"second", now), None);
        }
    }

    #[test]
    fn resets_are_smaller_than_their_triggers_and_rationed() {
        let now = Instant::now();
        let mut admission = Admission::new([1; 32], now);
        let peer = "127.0.0.1:1000".parse().unwrap();
        assert_eq!(admission.reset(peer, b"id", MIN_RESET_LEN, now), None);
        let lengths = MIN_RESET_LEN + 1..3000;
        let sent: Vec<_> = lengths
            .filter_map(|len| Some((len, admission.reset(peer, b"id", len, now)?)))
            .collect();
        assert_eq!(sent.len(), RESETS_PER_SECOND as usize);
        assert!(sent.iter().all(|(len, reset)| (MIN_RESET_LEN..*len).contains(&reset.len())));
        assert!(admission.reset(peer, b"id", 100, now + Duration::from_secs(1)).is_some());
    }
}
