//! Version 2 of tgen's stream protocol, without I/O.
//!
//! The client sends a command line and the server a response line. Each side then sends its
//! payload and, unless that is empty, a line with its MD5. Once a side has checked the other's
//! payload it sends `FIN`.

use std::collections::HashMap;

use super::record::{Failure, Record};

/// The constant that opens the command and the response.
const GREETING: &str = "T8nNx9L95LATtckJkR5n";
/// tgen's name for sending without pauses: the only packet model here.
const MODEL: &str = "internal-packet-model";
/// Payload bytes per write, as in tgen.
const CHUNK: u64 = 32 * 1024;
const LONGEST_LINE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Step {
    Header,
    /// Bytes left of the text of the default model, which a real tgen client may upload.
    Model(usize),
    Payload,
    Checksum,
    Footer,
    Done,
}

pub struct Transfer<'a> {
    pub record: &'a mut Record,
    is_client: bool,
    sending: Step,
    receiving: Step,
    /// What the present sending step has yet to write.
    outgoing: Vec<u8>,
    /// The part of a line that has arrived.
    line: Vec<u8>,
    sent_digest: md5::Context,
    received_digest: md5::Context,
}

/// On the wire 0 means "until the model ends", and `~` means none.
fn size_text(size: u64) -> String {
    match size {
        0 => "~".into(),
        size => size.to_string(),
    }
}

fn size_from(text: &str) -> Result<u64, Failure> {
    match text {
        "~" => Ok(0),
        "0" => Err("MODEL"),
        text => text.parse().map_err(|_| "HEADER"),
    }
}

fn checksum_line(digest: &md5::Context) -> String {
    format!("MD5 {:x}", digest.clone().finalize())
}

impl<'a> Transfer<'a> {
    /// A client takes the sizes from `record`; a server learns them from the command.
    pub fn new(record: &'a mut Record, is_client: bool) -> Self {
        Self {
            record,
            is_client,
            sending: Step::Header,
            receiving: Step::Header,
            outgoing: Vec::new(),
            line: Vec::new(),
            sent_digest: md5::Context::new(),
            received_digest: md5::Context::new(),
        }
    }

    pub fn sent_all(&self) -> bool {
        self.sending == Step::Done
    }

    pub fn received_all(&self) -> bool {
        self.receiving == Step::Done
    }

    /// tgen's names for the sending and the receiving step.
    pub fn states(&self) -> (&'static str, &'static str) {
        let name = |step, header| match step {
            Step::Header => header,
            Step::Model(_) => "MODEL",
            Step::Payload => "PAYLOAD",
            Step::Checksum => "CHECKSUM",
            Step::Footer => "FOOTER",
            Step::Done => "SUCCESS",
        };
        let header = if self.is_client {
            "COMMAND"
        } else {
            "RESPONSE"
        };
        (name(self.sending, header), name(self.receiving, "HEADER"))
    }

    /// The bytes to write next. Empty while this side must wait, and when it has finished.
    pub fn output(&mut self) -> &[u8] {
        if self.outgoing.is_empty() {
            let send = &self.record.send;
            self.outgoing = match self.sending {
                Step::Header if self.is_client || self.receiving >= Step::Payload => {
                    self.header().into()
                }
                Step::Payload => {
                    let length = CHUNK.min(send.size - send.payload) as usize;
                    let chunk = vec![fastrand::u8(b'a'..=b'z'); length];
                    self.sent_digest.consume(&chunk);
                    chunk
                }
                Step::Checksum => (checksum_line(&self.sent_digest) + "\n").into(),
                Step::Footer if self.receiving >= Step::Footer => b"FIN\n".into(),
                _ => Vec::new(),
            };
        }
        &self.outgoing
    }

    fn header(&self) -> String {
        let record = &self.record;
        let opening = format!("{GREETING} PROTOCOL_VERSION=2.0 HOSTNAME={}", record.name);
        if !self.is_client {
            return format!("{opening} CODE=NONE\n");
        }
        format!(
            "{opening} TRANSFER_ID={} SEND_SIZE={} RECV_SIZE={} MODEL_NAME={MODEL} \
             MODEL_SEED={} MODEL_MODE=path MODEL_PATH={MODEL}\n",
            record.vertex,
            size_text(record.send.size),
            size_text(record.recv.size),
            fastrand::u32(..),
        )
    }

    /// Notes that the first `count` bytes of `output` were written.
    pub fn wrote(&mut self, count: usize, now: u64) {
        self.outgoing.drain(..count);
        let record = &mut *self.record;
        record.send.total += count as u64;
        if self.sending == Step::Payload {
            record.send.add_payload(count, now);
        }
        if !self.outgoing.is_empty() {
            return;
        }
        match self.sending {
            Step::Header if self.is_client => record.command = Some(now),
            Step::Header => record.response = Some(now),
            Step::Checksum => record.send.checksum = Some(now),
            _ => {}
        }
        self.sending = match self.sending {
            Step::Header | Step::Payload if record.send.payload < record.send.size => Step::Payload,
            Step::Payload => Step::Checksum,
            Step::Header | Step::Checksum => Step::Footer,
            _ => Step::Done,
        };
    }

    /// Takes bytes from the peer, split anywhere.
    pub fn read(&mut self, mut bytes: &[u8], now: u64) -> Result<(), Failure> {
        self.record.recv.total += bytes.len() as u64;
        while !bytes.is_empty() {
            let used = match self.receiving {
                Step::Done => bytes.len(),
                Step::Model(left) => {
                    let used = left.min(bytes.len());
                    self.await_model(left - used, now);
                    used
                }
                Step::Payload => self.read_payload(bytes, now),
                _ => self.read_line(bytes, now)?,
            };
            bytes = &bytes[used..];
        }
        Ok(())
    }

    fn await_model(&mut self, left: usize, now: u64) {
        self.receiving = match (left, self.record.recv.size) {
            (0, 0) => Step::Footer,
            (0, _) => Step::Payload,
            _ => Step::Model(left),
        };
        match self.is_client {
            true => self.record.response = Some(now),
            false => self.record.command = Some(now),
        }
    }

    fn read_payload(&mut self, bytes: &[u8], now: u64) -> usize {
        let recv = &mut self.record.recv;
        let used = (recv.size - recv.payload).min(bytes.len() as u64) as usize;
        self.received_digest.consume(&bytes[..used]);
        recv.add_payload(used, now);
        if recv.payload == recv.size {
            self.receiving = Step::Checksum;
        }
        used
    }

    fn read_line(&mut self, bytes: &[u8], now: u64) -> Result<usize, Failure> {
        let end = bytes.iter().position(|byte| *byte == b'\n');
        self.line.extend(&bytes[..end.unwrap_or(bytes.len())]);
        let Some(end) = end else {
            let fits = self.line.len() <= LONGEST_LINE;
            return fits.then_some(bytes.len()).ok_or("HEADER");
        };
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
        match self.receiving {
            Step::Header => self.read_header(&line, now)?,
            Step::Checksum if line == checksum_line(&self.received_digest) => {
                self.record.recv.checksum = Some(now);
                self.receiving = Step::Footer;
            }
            Step::Checksum => return Err("CHECKSUM"),
            _ if line == "FIN" => self.receiving = Step::Done,
            _ => return Err("FOOTER"),
        }
        Ok(end + 1)
    }

    fn read_header(&mut self, line: &str, now: u64) -> Result<(), Failure> {
        let words = line.strip_prefix(GREETING).ok_or("AUTH")?.split(' ');
        let fields: HashMap<_, _> = words.filter_map(|word| word.split_once('=')).collect();
        let field = |name| fields.get(name).copied().ok_or("HEADER_INCOMPLETE");
        if !field("PROTOCOL_VERSION")?.starts_with("2.") {
            return Err("HEADER_VERSION");
        }
        self.record.peer_name = Some(field("HOSTNAME")?.into());
        let mut model_size = 0;
        if self.is_client {
            if field("CODE")? != "NONE" {
                return Err("HEADER");
            }
        } else {
            self.record.vertex += &format!(":{}", field("TRANSFER_ID")?);
            self.record.recv.size = size_from(field("SEND_SIZE")?)?;
            self.record.send.size = size_from(field("RECV_SIZE")?)?;
            if field("MODEL_NAME")? != MODEL {
                return Err("MODEL");
            }
            if field("MODEL_MODE")? != "path" {
                let size = field("MODEL_SIZE")?.parse();
                model_size = size.map_err(|_| "HEADER_MODELSIZE")?;
            }
        }
        self.await_model(model_size, now);
        Ok(())
    }
}
