# The steps from kist to quic-fast, at the map's heavy load on relays of 20 Mbit.
network: {relays: 8, relay_bandwidth: 20 Mbit, client_bandwidth: 200 Mbit, oniontrace: false}
workload:
  web: {clients: 20, think_max: 5 s}
  bulk: {clients: 4}
variants:
  kist:
  kist-global:
  pctcp:
  quic-one-stream: {base: quic, stream_per_circuit: false}
  quic:
  quic-cubic:
  quic-restart: {base: quic, idle_restart: true}
  kist-deadlines: {base: kist-fast, first_window: 0}
  kist-fast:
  quic-fast:
seeds: 211-215
bootstrap: 40 s
warmup: 6 s
duration: 30 s
drain: 4 s
