//! A host's packets in the pcap format, as raw IP with microsecond times, like Shadow's.

use std::fs::File;
use std::io::{BufWriter, Result, Write};

use super::frame::ETHERNET_HEADER;
use crate::os::{MICROSECOND, SECOND};

const MAGIC: u32 = 0xa1b2_c3d4;
const VERSION_2_4: u32 = 0x0004_0002;
const LINKTYPE_RAW: u32 = 101;

pub struct Capture {
    file: BufWriter<File>,
    bytes_per_packet: usize,
}

impl Capture {
    pub fn new(file: File, bytes_per_packet: usize) -> Result<Self> {
        let mut capture = Self {
            file: BufWriter::with_capacity(1 << 16, file),
            bytes_per_packet,
        };
        let limit = bytes_per_packet as u32;
        capture.words(&[MAGIC, VERSION_2_4, 0, 0, limit, LINKTYPE_RAW])?;
        Ok(capture)
    }

    fn words(&mut self, words: &[u32]) -> Result<()> {
        words
            .iter()
            .try_for_each(|word| self.file.write_all(&word.to_le_bytes()))
    }

    pub fn record(&mut self, unix_time: u64, frame: &[u8]) -> Result<()> {
        let packet = frame.get(ETHERNET_HEADER..).unwrap_or_default();
        let kept = packet.len().min(self.bytes_per_packet);
        self.words(&[
            (unix_time / SECOND) as u32,
            (unix_time % SECOND / MICROSECOND) as u32,
            kept as u32,
            packet.len() as u32,
        ])?;
        self.file.write_all(&packet[..kept])
    }

    pub fn flush(&mut self) -> Result<()> {
        self.file.flush()
    }
}
