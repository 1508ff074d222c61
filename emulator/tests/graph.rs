//! Reading action graphs.

use torquic_emulator::traffic::graph::{Action, Graph};

/// A graph from vertices written as `id name=value ...`, chained in order.
fn text(vertices: &[&str]) -> String {
    let (mut keys, mut body, mut previous) = (String::new(), String::new(), None);
    for vertex in vertices {
        let mut words = vertex.split(' ');
        let id = words.next().unwrap();
        body += &format!("<node id='{id}'>");
        for (name, value) in words.map(|word| word.split_once('=').unwrap()) {
            keys += &format!("<key id='{name}' for='node' attr.name='{name}'/>");
            body += &format!("<data key='{name}'>{value}</data>");
        }
        body += "</node>";
        if let Some(source) = previous.replace(id) {
            body += &format!("<edge source='{source}' target='{id}'/>");
        }
    }
    format!("<graphml>{keys}<graph edgedefault='directed'>{body}</graph></graphml>")
}

const GOOD: [&str; 4] = [
    "start peers=a:1,b:2 sendsize=7 recvsize=8 timeout=3",
    "stream1 recvsize=9",
    "pause1 time=1,2",
    "end count=5",
];

#[test]
fn a_stream_inherits_from_start_what_it_does_not_set() {
    let graph = Graph::parse(&text(&GOOD)).unwrap();
    let Action::Stream(stream) = &graph.vertices[1].action else {
        panic!("{graph:?}");
    };
    assert_eq!((stream.send_size, stream.recv_size), (Some(7), Some(9)));
    assert_eq!(stream.peers.len(), 2);
    assert_eq!(stream.patience().timeout, 3_000_000_000);
    assert_eq!(stream.patience().stallout, 30_000_000_000);
    assert_eq!(graph.vertices[1].always, [2]);
}

#[test]
fn what_is_missing_or_unsupported_is_named() {
    for (vertex, expected) in [
        ("flow1", "'flow1': the action 'flow' needs Markov models"),
        ("traffic", "the action 'traffic' needs Markov models"),
        ("stream packetmodelpath=x", "'packetmodelpath' needs Markov"),
        ("stream socksauthseed=1", "'socksauthseed' is not supported"),
        (
            "stream peers=a:1 sendsize=1",
            "both 'sendsize' and 'recvsize'",
        ),
        ("stream sendsize=1 recvsize=1", "set 'peers'"),
        ("pause time=soon", "'pause', time: 'soon' is not a time"),
        ("pause count=1", "'count' is not supported"),
        ("download", "name it start, stream, pause or end"),
        ("start2", "need one start vertex, found 2"),
        ("start", "two vertices are named 'start'"),
    ] {
        let error = Graph::parse(&text(&["start", vertex])).unwrap_err();
        assert!(error.contains(expected), "{vertex}: {error}");
    }
}

#[test]
fn damaged_files_give_errors_or_consistent_graphs() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..5000 {
        let mut damaged = text(&GOOD);
        let at = rng.usize(..damaged.len() - 8);
        damaged.replace_range(at..at + rng.usize(..8), &rng.alphanumeric().to_string());
        match Graph::parse(&damaged) {
            Ok(graph) => assert!(matches!(graph.vertices[graph.start].action, Action::Start)),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 2500, "{refused}");
}
