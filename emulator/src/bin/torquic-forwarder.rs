//! `torquic-forwarder FILE`: be the network that FILE describes, between this namespace's veths.

use std::error::Error;
use std::process::ExitCode;

use torquic_emulator::link::{config::Config, forwarder::Forwarder};

fn run() -> Result<(), Box<dyn Error>> {
    let file = std::env::args_os().nth(1);
    let text = std::fs::read_to_string(file.ok_or("usage: torquic-forwarder FILE")?)?;
    Ok(Forwarder::new(Config::parse(&text)?)?.run()?)
}

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("torquic-forwarder: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
