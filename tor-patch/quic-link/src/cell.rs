//! Tor's cell framing (tor-spec, "Cell packet format"), for link protocol 4 and later.

use crate::Error;

/// Bytes in a fixed-length cell with a four-byte circuit ID.
pub const CELL_LEN: usize = HEADER_LEN + BODY_LEN;
const HEADER_LEN: usize = 5;
const BODY_LEN: usize = 509;

pub const CREATE: u8 = 1;
pub const RELAY: u8 = 3;
pub const DESTROY: u8 = 4;
pub const CREATE_FAST: u8 = 5;
pub const VERSIONS: u8 = 7;
pub const CREATE2: u8 = 10;
/// Commands from this one up carry a length field.
const FIRST_VARIABLE: u8 = 128;

/// One whole cell, borrowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell<'a> {
    /// The cell as on the wire.
    pub bytes: &'a [u8],
    /// Zero for a cell that belongs to the link.
    pub circuit: u32,
    pub command: u8,
}

impl Cell<'_> {
    pub fn creates_circuit(&self) -> bool {
        matches!(self.command, CREATE | CREATE_FAST | CREATE2)
    }

    /// Whether the cell may travel on a circuit's stream.
    pub fn belongs_to_circuit(&self) -> bool {
        self.circuit != 0 && !is_variable(self.command)
    }

    /// The first eight bytes of the body, by which tracing knows a relay cell.
    pub fn trace_id(&self) -> Option<u64> {
        let head = self.bytes.get(HEADER_LEN..)?.first_chunk()?;
        Some(u64::from_be_bytes(*head))
    }
}

/// A DESTROY cell that gives no reason.
pub fn destroy(circuit: u32) -> [u8; CELL_LEN] {
    let mut cell = [0; CELL_LEN];
    cell[..4].copy_from_slice(&circuit.to_be_bytes());
    cell[4] = DESTROY;
    cell
}

fn is_variable(command: u8) -> bool {
    command == VERSIONS || command >= FIRST_VARIABLE
}

/// Cuts a byte stream into whole cells, however the bytes are chunked.
#[derive(Debug)]
pub struct Splitter {
    /// The start of a cell whose end has not come.
    partial: Vec<u8>,
    /// Bytes in a circuit ID: two up to and including VERSIONS, then four.
    id_len: usize,
}

impl Splitter {
    /// For a stream that begins with the link handshake.
    pub fn for_link() -> Self {
        Self { partial: Vec::new(), id_len: 2 }
    }

    /// For a circuit's stream.
    pub fn for_circuit() -> Self {
        Self { partial: Vec::new(), id_len: 4 }
    }

    /// Calls `each` for every cell that `bytes` completes, and stops at its first error.
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        mut each: impl FnMut(Cell<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while !bytes.is_empty() {
            if self.partial.is_empty() && self.needed(bytes) <= bytes.len() {
                let (whole, rest) = bytes.split_at(self.needed(bytes));
                each(parse(whole, &mut self.id_len))?;
                bytes = rest;
                continue;
            }
            let missing = self.needed(&self.partial) - self.partial.len();
            let (more, rest) = bytes.split_at(missing.min(bytes.len()));
            self.partial.extend_from_slice(more);
            bytes = rest;
            if self.partial.len() == self.needed(&self.partial) {
                let outcome = each(parse(&self.partial, &mut self.id_len));
                self.partial.clear();
                self.partial.shrink_to(2 * CELL_LEN);
                outcome?;
            }
        }
        Ok(())
    }

    /// The length of the cell that `start` begins, or the length that would tell.
    fn needed(&self, start: &[u8]) -> usize {
        let header = self.id_len + 1;
        match start.get(self.id_len) {
            None => header,
            Some(&command) if !is_variable(command) => header + BODY_LEN,
            Some(_) => match start[header..].first_chunk() {
                None => header + 2,
                Some(length) => header + 2 + usize::from(u16::from_be_bytes(*length)),
            },
        }
    }
}

fn parse<'a>(bytes: &'a [u8], id_len: &mut usize) -> Cell<'a> {
    let circuit = bytes[..*id_len].iter().fold(0, |id, &byte| id << 8 | u32::from(byte));
    let command = bytes[*id_len];
    if command == VERSIONS {
        *id_len = 4;
    }
    Cell { bytes, circuit, command }
}
