//! One packet socket for the IPv4 frames of every interface in this namespace: see packet(7).
//!
//! Frames arrive in a shared ring, stamped by the kernel as they leave the sender. Unlike a
//! receive buffer, the ring is not capped by `net.core.rmem_max`, which needs root to raise.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU32, Ordering};

use super::frame;
use crate::os::{check, set_option, SECOND};

/// Room for the kernel's header and a full frame.
const SLOT: usize = 2048;
/// Outlasts a stall of 80 ms at 100,000 packets a second.
const SLOTS: usize = 8192;
/// A multiple of every page size.
const BLOCK: usize = 1 << 16;
const IPV4: u16 = (libc::ETH_P_IP as u16).to_be();

pub struct Received {
    pub interface: i32,
    pub unix_time: u64,
    pub frame: Vec<u8>,
}

pub struct PacketSocket {
    fd: OwnedFd,
    /// Mapped for the life of the process.
    ring: *mut u8,
    next_slot: usize,
    /// Frames too large for a slot, or that an interface would not take.
    mishandled: u64,
}

impl PacketSocket {
    pub fn open() -> io::Result<Self> {
        // SAFETY: the descriptor is new, so nothing else owns it.
        let fd = unsafe {
            let fd = libc::socket(libc::AF_PACKET, libc::SOCK_RAW, IPV4.into());
            OwnedFd::from_raw_fd(check(fd)?)
        };
        let raw = fd.as_raw_fd();
        let version = libc::tpacket_versions::TPACKET_V2 as i32;
        set_option(raw, libc::SOL_PACKET, libc::PACKET_VERSION, &version)?;
        let layout = libc::tpacket_req {
            tp_block_size: BLOCK as _,
            tp_block_nr: (SLOT * SLOTS / BLOCK) as _,
            tp_frame_size: SLOT as _,
            tp_frame_nr: SLOTS as _,
        };
        set_option(raw, libc::SOL_PACKET, libc::PACKET_RX_RING, &layout)?;
        let (anywhere, access) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new mapping, of exactly the ring that was just requested.
        let ring = unsafe { libc::mmap(anywhere, SLOT * SLOTS, access, libc::MAP_SHARED, raw, 0) };
        if ring == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            fd,
            ring: ring.cast(),
            next_slot: 0,
            mishandled: 0,
        })
    }

    /// The next frame, if one is waiting.
    pub fn receive(&mut self) -> Option<Received> {
        loop {
            // SAFETY: the slot lies in the ring, and begins with an aligned status word.
            let (slot, status) = unsafe {
                let slot = self.ring.add(self.next_slot * SLOT);
                (slot, AtomicU32::from_ptr(slot.cast()))
            };
            let flags = status.load(Ordering::Acquire);
            if flags & libc::TP_STATUS_USER == 0 {
                return None;
            }
            // SAFETY: the slot is ours until its status is reset. The kernel has written its
            // header, then the address, and `tp_snaplen` bytes of frame within the slot.
            let (header, source, mut frame) = unsafe {
                let header = slot.cast::<libc::tpacket2_hdr>().read();
                let source = slot.add(libc::TPACKET2_HDRLEN - size_of::<libc::sockaddr_ll>());
                let start = slot.add(header.tp_mac.into());
                let frame = std::slice::from_raw_parts(start, header.tp_snaplen as usize).to_vec();
                (header, source.cast::<libc::sockaddr_ll>().read(), frame)
            };
            status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
            self.next_slot = (self.next_slot + 1) % SLOTS;
            if header.tp_snaplen < header.tp_len {
                self.mishandled += 1;
                continue;
            }
            if flags & libc::TP_STATUS_CSUMNOTREADY != 0 {
                frame::complete_checksum(&mut frame);
            }
            return Some(Received {
                interface: source.sll_ifindex,
                unix_time: u64::from(header.tp_sec) * SECOND + u64::from(header.tp_nsec),
                frame,
            });
        }
    }

    pub fn send(&mut self, interface: i32, frame: &[u8]) {
        let address = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as _,
            sll_protocol: IPV4,
            sll_ifindex: interface,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        // SAFETY: both pointers are to live values of the stated sizes.
        let sent = unsafe {
            libc::sendto(
                self.as_raw_fd(),
                frame.as_ptr().cast(),
                frame.len(),
                0,
                std::ptr::from_ref(&address).cast(),
                size_of_val(&address) as _,
            )
        };
        self.mishandled += u64::from(sent < 0);
    }

    /// Frames lost since the last call through the emulator's own fault, as when the ring is full.
    pub fn take_faults(&mut self) -> io::Result<u64> {
        let mut counts = libc::tpacket_stats {
            tp_packets: 0,
            tp_drops: 0,
        };
        let mut size = size_of_val(&counts) as libc::socklen_t;
        let (fd, place) = (self.as_raw_fd(), std::ptr::from_mut(&mut counts).cast());
        let (level, name) = (libc::SOL_PACKET, libc::PACKET_STATISTICS);
        // SAFETY: the kernel writes at most `size` bytes to `counts`.
        check(unsafe { libc::getsockopt(fd, level, name, place, &mut size) })?;
        Ok(u64::from(counts.tp_drops) + std::mem::take(&mut self.mishandled))
    }
}

impl AsRawFd for PacketSocket {
    fn as_raw_fd(&self) -> RawFd {
        self.fd.as_raw_fd()
    }
}
