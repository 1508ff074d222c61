//! An action graph, checked in full before anything runs. What is not supported is named.

use super::graphml::{self, Attributes};
use super::units::{self, integer, list, Peer};
use crate::os::SECOND;

const NEEDS_TGEN: &str = "needs Markov models, which the stand-in lacks; install tgen";
const MARKOV_ATTRIBUTES: [&str; 3] = ["packetmodelpath", "streammodelpath", "flowmodelpath"];

/// When to give a stream up. Zero means never.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    pub timeout: u64,
    pub stallout: u64,
}

#[derive(Debug, Default)]
pub struct StreamOptions {
    pub peers: Vec<Peer>,
    pub proxies: Vec<Peer>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub send_size: Option<u64>,
    pub recv_size: Option<u64>,
    timeout: Option<u64>,
    stallout: Option<u64>,
}

/// The walk ends when any of these totals is reached.
#[derive(Debug)]
pub struct Limits {
    pub time: Option<u64>,
    pub streams: Option<u64>,
    pub sent: Option<u64>,
    pub received: Option<u64>,
}

#[derive(Debug)]
pub enum Action {
    Start,
    Stream(StreamOptions),
    /// For one of these times; without any, until every incoming edge has been walked.
    Pause(Vec<u64>),
    End(Limits),
}

#[derive(Debug)]
pub struct Vertex {
    pub id: String,
    pub action: Action,
    pub incoming: usize,
    /// Successors that always follow.
    pub always: Vec<usize>,
    /// Successors of which one follows, drawn by weight.
    pub weighted: Vec<(usize, f64)>,
}

#[derive(Debug)]
pub struct Graph {
    pub vertices: Vec<Vertex>,
    pub start: usize,
    pub delay: u64,
    pub heartbeat: u64,
    /// Whether the log level asks for each stream's progress.
    pub verbose: bool,
    pub server_port: Option<u16>,
    /// For the streams that the server accepts.
    pub patience: Patience,
}

/// One vertex's attributes. Each is taken once, so those left over are the unsupported ones.
struct Reader<'a>(&'a str, Attributes);

impl Reader<'_> {
    fn take<T>(
        &mut self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let value = self.1.remove(name).map(|text| parse(&text)).transpose();
        value.map_err(|error| format!("vertex '{}', {name}: {error}", self.0))
    }

    fn stream(&mut self) -> Result<StreamOptions, String> {
        // Both only say how to treat a model, and a stream of fixed size has none.
        self.1.remove("packetmodelmode");
        self.1.remove("markovmodelseed");
        let credential = |text: &str| match text.len() {
            ..=255 => Ok(text.to_owned()),
            _ => Err("SOCKS allows 255 bytes at most".to_owned()),
        };
        let peers = list(units::peer);
        Ok(StreamOptions {
            peers: self.take("peers", &peers)?.unwrap_or_default(),
            proxies: self.take("socksproxy", &peers)?.unwrap_or_default(),
            username: self.take("socksusername", credential)?,
            password: self.take("sockspassword", credential)?,
            send_size: self.take("sendsize", units::size)?,
            recv_size: self.take("recvsize", units::size)?,
            timeout: self.take("timeout", units::time)?,
            stallout: self.take("stallout", units::time)?,
        })
    }

    fn finish(self) -> Result<(), String> {
        let Some(name) = self.1.keys().next() else {
            return Ok(());
        };
        let reason = match MARKOV_ATTRIBUTES.contains(&name.as_str()) {
            true => NEEDS_TGEN,
            false => "is not supported here by the stand-in; remove it or install tgen",
        };
        Err(format!("vertex '{}': '{name}' {reason}", self.0))
    }
}

impl StreamOptions {
    pub fn patience(&self) -> Patience {
        Patience {
            timeout: self.timeout.unwrap_or(0),
            stallout: self.stallout.unwrap_or(30 * SECOND),
        }
    }
}

/// As in tgen, the first of these words that a vertex's name contains decides its action.
fn kind(id: &str) -> Option<&'static str> {
    let kinds = ["start", "end", "pause", "stream", "flow", "traffic"];
    kinds.into_iter().find(|kind| id.contains(kind))
}

fn action(id: &str, own: &Attributes, stream_defaults: &Attributes) -> Result<Action, String> {
    let mut reader = Reader(id, own.clone());
    let action = match kind(id) {
        Some("start") => return Ok(Action::Start),
        Some("end") => Action::End(Limits {
            time: reader.take("time", units::time)?,
            streams: reader.take("count", integer)?,
            sent: reader.take("sendsize", units::size)?,
            received: reader.take("recvsize", units::size)?,
        }),
        Some("pause") => Action::Pause(reader.take("time", list(units::time))?.unwrap_or_default()),
        Some("stream") => {
            reader.1 = stream_defaults.clone();
            reader.1.extend(own.clone());
            let options = reader.stream()?;
            reader.finish()?;
            if options.peers.is_empty() {
                return Err(format!("vertex '{id}': set 'peers' here or on start"));
            }
            if options.send_size.is_none() || options.recv_size.is_none() {
                let what = "a stream without both 'sendsize' and 'recvsize'";
                return Err(format!("vertex '{id}': {what} {NEEDS_TGEN}"));
            }
            return Ok(Action::Stream(options));
        }
        Some(kind) => return Err(format!("vertex '{id}': the action '{kind}' {NEEDS_TGEN}")),
        None => {
            return Err(format!(
                "vertex '{id}': name it start, stream, pause or end"
            ))
        }
    };
    reader.finish().map(|()| action)
}

fn is_verbose(level: &str) -> Result<bool, String> {
    match level.to_ascii_lowercase().as_str() {
        "info" | "debug" => Ok(true),
        "error" | "critical" | "warning" | "message" => Ok(false),
        _ => Err(format!("'{level}' is not a level such as 'info'")),
    }
}

impl Graph {
    pub fn parse(text: &str) -> Result<Self, String> {
        let file = graphml::parse(text)?;
        let is_start = |i: &usize| kind(&file.vertices[*i].0) == Some("start");
        let starts: Vec<_> = (0..file.vertices.len()).filter(is_start).collect();
        let [start] = starts[..] else {
            return Err(format!("need one start vertex, found {}", starts.len()));
        };
        let (id, attributes) = &file.vertices[start];
        let mut reader = Reader(id, attributes.clone());
        let delay = reader.take("time", units::time)?.unwrap_or(0);
        let heartbeat = reader.take("heartbeat", units::time)?.unwrap_or(SECOND);
        let verbose = reader.take("loglevel", is_verbose)?.unwrap_or(false);
        let server_port = reader.take("serverport", integer)?;
        let stream_defaults = reader.1.clone();
        let patience = reader.stream()?.patience();
        reader.finish()?;

        let mut vertices = Vec::new();
        for (id, attributes) in &file.vertices {
            vertices.push(Vertex {
                id: id.clone(),
                action: action(id, attributes, &stream_defaults)?,
                incoming: 0,
                always: Vec::new(),
                weighted: Vec::new(),
            });
        }
        for (source, target, attributes) in file.edges {
            vertices[target].incoming += 1;
            let from = &mut vertices[source];
            match attributes.get("weight").map(|text| text.trim().parse()) {
                None => from.always.push(target),
                Some(Ok(weight @ 0.0..=f64::MAX)) => from.weighted.push((target, weight)),
                Some(_) => return Err(format!("an edge from '{}' has a bad weight", from.id)),
            }
        }
        Ok(Self {
            vertices,
            start,
            delay,
            heartbeat,
            verbose,
            server_port,
            patience,
        })
    }
}
