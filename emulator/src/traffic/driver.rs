//! Walks the action graph. Every stream, and the server, has a thread of its own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::net::TcpListener;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{channel, Sender};
use std::thread;
use std::time::Duration;

use super::graph::{Action, Graph, Limits, Vertex};
use super::{log, stream::Streams};
use crate::os::{self, MILLISECOND};

struct Walk {
    graph: &'static Graph,
    streams: &'static Streams,
    began: u64,
    /// When each action in progress is over, and its vertex.
    timers: BinaryHeap<Reverse<(u64, usize)>>,
    /// By vertex: arrivals at a pause that waits for all its incoming edges.
    visits: Vec<usize>,
    /// A stream's thread sends its vertex here when it is over.
    finished: Sender<usize>,
}

fn successors(vertex: &Vertex) -> impl Iterator<Item = usize> + '_ {
    let mut left = fastrand::f64() * vertex.weighted.iter().map(|edge| edge.1).sum::<f64>();
    let drawn = vertex.weighted.iter().find(|(_, weight)| {
        left -= weight;
        left < 0.0
    });
    let drawn = drawn.or(vertex.weighted.last()).map(|edge| edge.0);
    vertex.always.iter().copied().chain(drawn)
}

impl Walk {
    fn reached(&self, limits: &Limits, now: u64) -> bool {
        let streams = self.streams;
        let ended = streams.succeeded.load(Relaxed) + streams.failed.load(Relaxed);
        let totals = [
            (limits.time, now - self.began),
            (limits.streams, ended),
            (limits.sent, streams.bytes_written.load(Relaxed)),
            (limits.received, streams.bytes_read.load(Relaxed)),
        ];
        totals
            .into_iter()
            .any(|(limit, total)| limit.is_some_and(|limit| total >= limit))
    }

    /// Begins an action. False if the walk is over.
    fn enter(&mut self, index: usize) -> bool {
        let (vertex, now) = (&self.graph.vertices[index], os::monotonic());
        let wait = match &vertex.action {
            Action::End(limits) if self.reached(limits, now) => return false,
            Action::Start | Action::End(_) => Some(0),
            Action::Pause(times) => fastrand::choice(times).copied().or_else(|| {
                self.visits[index] = (self.visits[index] + 1) % vertex.incoming;
                (self.visits[index] == 0).then_some(0)
            }),
            Action::Stream(options) => {
                let (streams, finished) = (self.streams, self.finished.clone());
                thread::spawn(move || {
                    streams.request(&vertex.id, options);
                    finished.send(index)
                });
                None
            }
        };
        self.timers
            .extend(wait.map(|wait| Reverse((now + wait, index))));
        true
    }
}

fn listen(port: u16, graph: &'static Graph, streams: &'static Streams) -> io::Result<()> {
    let address = std::env::var("TGENIP").unwrap_or("0.0.0.0".into());
    let listener = TcpListener::bind((address.as_str(), port))
        .map_err(|error| io::Error::other(format!("cannot listen at {address}:{port}: {error}")))?;
    log::line("message", &format!("server listening at {address}:{port}"));
    thread::spawn(move || loop {
        match listener.accept() {
            Ok((socket, _)) => drop(thread::spawn(move || streams.serve(socket, graph.patience))),
            Err(error) => {
                log::line("warning", &format!("cannot accept a client: {error}"));
                thread::sleep(Duration::from_millis(100));
            }
        }
    });
    Ok(())
}

fn beat(period: u64, streams: &Streams) -> ! {
    let counters = [&streams.bytes_read, &streams.bytes_written];
    let totals = [&streams.created, &streams.succeeded, &streams.failed];
    let mut before = [0; 2];
    loop {
        thread::sleep(Duration::from_nanos(period.max(MILLISECOND)));
        let bytes = counters.map(|counter| counter.load(Relaxed));
        let [created, succeeded, failed] = totals.map(|counter| counter.load(Relaxed));
        let text = format!(
            "[driver-heartbeat] [bytes-read={},bytes-written={},total-streams-created={created},\
             total-streams-succeeded={succeeded},total-streams-failed={failed}]",
            bytes[0] - before[0],
            bytes[1] - before[1],
        );
        log::line("message", &text);
        before = bytes;
    }
}

/// Returns when an end action's limit is reached. Otherwise it runs for ever, as tgen does.
pub fn run(graph: Graph, host_name: String) -> io::Result<()> {
    // Both are shared with threads that last as long as the process.
    let graph: &Graph = Box::leak(Box::new(graph));
    let streams: &Streams = Box::leak(Box::new(Streams {
        host_name,
        verbose: graph.verbose,
        ..Streams::default()
    }));
    if let Some(port) = graph.server_port {
        listen(port, graph, streams)?;
    }
    if graph.heartbeat > 0 {
        thread::spawn(move || beat(graph.heartbeat, streams));
    }
    let (finished, endings) = channel();
    let began = os::monotonic() + graph.delay;
    let mut walk = Walk {
        graph,
        streams,
        began,
        timers: BinaryHeap::from([Reverse((began, graph.start))]),
        visits: vec![0; graph.vertices.len()],
        finished,
    };
    loop {
        let due = walk.timers.peek().map_or(u64::MAX, |timer| timer.0 .0);
        let wait = Duration::from_nanos(due.saturating_sub(os::monotonic()));
        let over = endings.recv_timeout(wait).ok();
        let Some(over) = over.or_else(|| walk.timers.pop().map(|timer| timer.0 .1)) else {
            continue;
        };
        if !successors(&graph.vertices[over]).all(|next| walk.enter(next)) {
            log::line("message", "ending because a limit of an end action was met");
            return Ok(());
        }
    }
}
