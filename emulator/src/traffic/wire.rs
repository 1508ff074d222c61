//! A TCP connection on which every wait obeys a stream's timeout and stallout.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;

use super::{graph::Patience, record::Failure};
use crate::os;

pub struct Wire {
    socket: TcpStream,
    patience: Patience,
    created: u64,
    last_progress: u64,
}

impl Patience {
    /// When a stream is given up if nothing more happens, and under which error.
    pub fn deadline(self, created: u64, last_progress: u64) -> (u64, Failure) {
        let after = |start, wait| if wait == 0 { u64::MAX } else { start + wait };
        let timeout = (after(created, self.timeout), "TIMEOUT");
        timeout.min((after(last_progress, self.stallout), "STALLOUT"))
    }
}

impl Wire {
    pub fn new(socket: TcpStream, patience: Patience, created: u64) -> Result<Self, Failure> {
        socket.set_nonblocking(true).map_err(|_| "MISC")?;
        Ok(Self {
            socket,
            patience,
            created,
            last_progress: os::monotonic(),
        })
    }

    /// Waits for one of the `POLL*` events, or fails when patience runs out.
    pub fn wait(&self, events: i16) -> Result<(), Failure> {
        let (deadline, failure) = self.patience.deadline(self.created, self.last_progress);
        let left = deadline.checked_sub(os::monotonic()).ok_or(failure)?;
        let waited = os::poll([(self.socket.as_raw_fd(), events)], left);
        waited.map(drop).map_err(|_| "MISC")
    }

    fn moved(
        &mut self,
        result: std::io::Result<usize>,
        [closed, failed]: [Failure; 2],
    ) -> Result<usize, Failure> {
        match result.map_err(|error| error.kind()) {
            Ok(0) => Err(closed),
            Ok(count) => {
                self.last_progress = os::monotonic();
                Ok(count)
            }
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
            Err(_) => Err(failed),
        }
    }

    /// Reads what is there, which may be nothing.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Failure> {
        let result = self.socket.read(buffer);
        self.moved(result, ["READEOF", "READ"])
    }

    /// Writes what fits, which may be nothing.
    pub fn write(&mut self, bytes: &[u8]) -> Result<usize, Failure> {
        let result = self.socket.write(bytes);
        self.moved(result, ["WRITEEOF", "WRITE"])
    }

    pub fn read_exactly(&mut self, count: usize) -> Result<Vec<u8>, Failure> {
        let (mut bytes, mut filled) = (vec![0; count], 0);
        while filled < count {
            self.wait(libc::POLLIN)?;
            filled += self.read(&mut bytes[filled..])?;
        }
        Ok(bytes)
    }

    pub fn write_all(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() {
            self.wait(libc::POLLOUT)?;
            bytes = &bytes[self.write(bytes)?..];
        }
        Ok(())
    }
}
