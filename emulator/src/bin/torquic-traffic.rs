//! The stand-in for tgen. `torquic-traffic GRAPH` runs a graph; with `--check` first, it only
//! says whether it could.

use std::process::ExitCode;

use torquic_emulator::traffic::{driver, graph::Graph, log};

const VERSION: &str = concat!("torquic-traffic ", env!("CARGO_PKG_VERSION"));

fn load(file: &str) -> Result<Graph, String> {
    std::fs::read_to_string(file)
        .map_err(|error| error.to_string())
        .and_then(|text| Graph::parse(&text))
        .map_err(|error| format!("{file}: {error}"))
}

fn run(file: &str) -> Result<(), String> {
    let graph = load(file)?;
    if std::env::var_os("TGENSOCKS").is_some() {
        return Err("TGENSOCKS is not supported by the stand-in; set 'socksproxy'".into());
    }
    let name = std::env::var("TGENHOSTNAME")
        .or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"))
        .map_err(|error| format!("cannot read the host's name: {error}"))?;
    let (name, process) = (name.trim(), std::process::id());
    // tgentools takes the log format's version and the host from their places in this line.
    let banner = format!(
        "Initializing TGen v1.1.2 stand-in {VERSION} without Markov models \
         on host {name} with process id {process}"
    );
    log::line("message", &banner);
    driver::run(graph, name.into()).map_err(|error| error.to_string())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match &arguments[..] {
        [flag] if flag == "--version" => {
            println!("{VERSION}");
            Ok(())
        }
        [flag, file] if flag == "--check" => load(file).map(drop),
        [file] if !file.starts_with('-') => run(file),
        _ => Err("usage: torquic-traffic [--check] GRAPH".into()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("torquic-traffic: {error}");
            ExitCode::from(2)
        }
    }
}
