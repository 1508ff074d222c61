//! Measures a path with UDP, independently of the forwarder's own accounting.
//!
//! `torquic-probe send ADDRESS:PORT PACKETS PER_SECOND BYTES` sends numbered, timed datagrams.
//! `torquic-probe receive PORT SECONDS` prints `NUMBER SENT_NS RECEIVED_NS` for each, at the end.
//! The receive time is the kernel's, so it does not depend on when this process runs.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::process::ExitCode;
use std::time::Duration;

use torquic_emulator::os::{self, MILLISECOND, SECOND};

/// A datagram begins with its number and its time of sending.
type Stamp = [u64; 2];

fn send(to: &str, packets: u64, per_second: u64, bytes: usize) -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    socket.connect(to)?;
    let mut datagram = vec![0; bytes.max(size_of::<Stamp>())];
    let start = os::monotonic();
    for number in 0..packets {
        let due = start + number * SECOND / per_second.max(1);
        if let Some(early) = due.checked_sub(os::monotonic()) {
            std::thread::sleep(Duration::from_nanos(early.max(MILLISECOND / 4)));
        }
        datagram[..8].copy_from_slice(&number.to_ne_bytes());
        datagram[8..16].copy_from_slice(&os::realtime().to_ne_bytes());
        socket.send(&datagram)?;
    }
    Ok(())
}

/// The next waiting datagram's stamp, and when the kernel received it.
fn read(socket: &UdpSocket) -> Option<(Stamp, u64)> {
    let mut stamp = Stamp::default();
    let mut control = [0_u64; 8];
    let mut part = libc::iovec {
        iov_base: stamp.as_mut_ptr().cast(),
        iov_len: size_of::<Stamp>(),
    };
    // SAFETY: the message points at live buffers of the stated sizes. The socket asked for one
    // kind of control message, which holds a `timespec`.
    let time = unsafe {
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&mut part, 1);
        message.msg_control = control.as_mut_ptr().cast();
        message.msg_controllen = size_of_val(&control) as _;
        let result = libc::recvmsg(socket.as_raw_fd(), &mut message, libc::MSG_DONTWAIT);
        os::check(result).ok()?;
        let header = libc::CMSG_FIRSTHDR(&message);
        let data = (!header.is_null()).then(|| libc::CMSG_DATA(header))?;
        data.cast::<libc::timespec>().read_unaligned()
    };
    Some((stamp, time.tv_sec as u64 * SECOND + time.tv_nsec as u64))
}

fn receive(port: u16, seconds: f64) -> io::Result<()> {
    let socket = UdpSocket::bind(("0.0.0.0", port))?;
    let fd = socket.as_raw_fd();
    os::set_option(fd, libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, &1)?;
    os::set_option(fd, libc::SOL_SOCKET, libc::SO_RCVBUF, &(1 << 24))?;
    let end = os::monotonic() + (seconds * 1e9) as u64;
    let mut arrivals = Vec::new();
    while os::monotonic() < end {
        std::thread::sleep(Duration::from_millis(1));
        arrivals.extend(std::iter::from_fn(|| read(&socket)));
    }
    let mut out = BufWriter::new(io::stdout().lock());
    for ([number, sent], received) in arrivals {
        writeln!(out, "{number} {sent} {received}")?;
    }
    out.flush()
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["send", to, count, rate, size] => send(to, count.parse()?, rate.parse()?, size.parse()?)?,
        ["receive", port, seconds] => receive(port.parse()?, seconds.parse()?)?,
        _ => Err("usage: send ADDRESS:PORT PACKETS PER_SECOND BYTES | receive PORT SECONDS")?,
    }
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("torquic-probe: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
