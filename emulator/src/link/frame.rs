//! The little that the forwarder reads and writes in an Ethernet frame that carries IPv4.

use std::net::Ipv4Addr;

pub const ETHERNET_HEADER: usize = 14;
const TCP: u8 = 6;
const UDP: u8 = 17;

pub fn destination(frame: &[u8]) -> Option<Ipv4Addr> {
    let octets: [u8; 4] = frame.get(ETHERNET_HEADER + 16..)?.first_chunk().copied()?;
    Some(octets.into())
}

/// Does what the sender's kernel left to its network card: the TCP or UDP checksum (RFC 1071).
/// The checksum field already holds the sum of the pseudo-header.
pub fn complete_checksum(frame: &mut [u8]) -> Option<()> {
    let packet = frame.get_mut(ETHERNET_HEADER..)?;
    let field = match *packet.get(9)? {
        TCP => 16,
        UDP => 6,
        _ => return None,
    };
    let header = usize::from(packet[0] & 0x0f) * 4;
    let segment = packet.get_mut(header..)?;
    let words = segment.chunks_exact(2);
    let mut sum = words.remainder().first().map_or(0, |b| u32::from(*b) << 8);
    sum += words
        .map(|word| u32::from(u16::from_be_bytes([word[0], word[1]])))
        .sum::<u32>();
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    // Zero means "no checksum" to UDP; its other form serves both protocols.
    let checksum = if sum == 0xffff { 0xffff } else { !(sum as u16) };
    segment
        .get_mut(field..field + 2)?
        .copy_from_slice(&checksum.to_be_bytes());
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksum_is_that_of_the_example_in_rfc_1071() {
        let mut frame = vec![0; 34];
        (frame[14], frame[23]) = (0x45, UDP);
        frame.extend([0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7]);
        complete_checksum(&mut frame).unwrap();
        assert_eq!(frame[40..], (!0xddf2_u16).to_be_bytes());
    }

    #[test]
    fn a_frame_of_any_content_changes_in_two_bytes_at_most() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut frame: Vec<u8> = (0..rng.usize(..100)).map(|_| rng.u8(..)).collect();
            if let Some(protocol) = frame.get_mut(23) {
                *protocol = [TCP, UDP, 1][rng.usize(..3)];
            }
            let before = frame.clone();
            complete_checksum(&mut frame);
            assert!(before.iter().zip(&frame).filter(|(a, b)| a != b).count() <= 2);
            assert_eq!(destination(&frame).is_some(), frame.len() >= 34);
        }
    }
}
