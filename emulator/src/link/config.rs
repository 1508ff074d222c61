//! The forwarder's description of a network, as the engine writes it. One record a line:
//!
//! ```text
//! seed NUMBER
//! host INTERFACE_INDEX ADDRESS DOWNLINK_BITS_PER_SECOND
//! path FROM TO LATENCY_NS JITTER_NS LOSS
//! capture HOST BYTES_PER_PACKET FILE_DESCRIPTOR
//! ```
//!
//! Hosts are numbered from 0 in the order of their lines, and come before what refers to them.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::str::FromStr;

use super::path::Path;

#[derive(Debug)]
pub struct Host {
    /// The forwarder's end of the host's veth pair.
    pub interface: i32,
    pub address: Ipv4Addr,
    pub downlink_bits_per_second: u64,
    /// Bytes to keep of each packet, and the open file to write them to.
    pub capture: Option<(usize, i32)>,
}

#[derive(Debug, Default)]
pub struct Config {
    pub seed: u64,
    pub hosts: Vec<Host>,
    /// By sender and receiver. A pair without a path cannot talk.
    pub paths: HashMap<(usize, usize), Path>,
}

fn field<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("bad value '{text}'"))
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut config = Self::default();
        for (number, line) in (1..).zip(text.lines()) {
            config
                .add(line)
                .map_err(|error| format!("line {number}: {error}"))?;
        }
        Ok(config)
    }

    fn host(&self, text: &str) -> Result<usize, String> {
        Some(field(text)?)
            .filter(|index| *index < self.hosts.len())
            .ok_or(format!("there is no host {text}"))
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["seed", seed] => self.seed = field(seed)?,
            ["host", interface, address, rate] => self.hosts.push(Host {
                interface: field(interface)?,
                address: field(address)?,
                downlink_bits_per_second: field::<std::num::NonZeroU64>(rate)?.get(),
                capture: None,
            }),
            ["path", from, to, latency, jitter, loss] => {
                let loss: f64 = field(loss)?;
                if !(0.0..=1.0).contains(&loss) {
                    return Err(format!("loss {loss} is not between 0 and 1"));
                }
                let path = Path::new(field(latency)?, field(jitter)?, loss);
                self.paths.insert((self.host(from)?, self.host(to)?), path);
            }
            ["capture", host, length, file] => {
                let host = self.host(host)?;
                self.hosts[host].capture = Some((field(length)?, field(file)?));
            }
            _ => return Err(format!("unknown record '{line}'")),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_line_is_named() {
        for (line, message) in [
            ("path 0 1 5 0 0", "there is no host 1"),
            ("path 0 0 5 0 1.5", "loss 1.5 is not between 0 and 1"),
            ("path 0 0 5 0 NaN", "loss NaN is not between 0 and 1"),
            ("host 3 10.0.0.2 0", "bad value '0'"),
            ("link", "unknown record 'link'"),
        ] {
            let error = Config::parse(&format!("host 2 10.0.0.1 8\n{line}")).unwrap_err();
            assert_eq!(error, format!("line 2: {message}"));
        }
    }
}
