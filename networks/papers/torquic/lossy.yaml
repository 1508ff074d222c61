# The same steps with 1% loss, for Linux's own TCP.
network: {relays: 8, relay_bandwidth: 20 Mbit, client_bandwidth: 200 Mbit, loss: 1%, oniontrace: false}
workload:
  web: {clients: 20, think_max: 5 s}
  bulk: {clients: 4}
variants:
  kist:
  kist-nodelay: {base: kist, torrc: &nodelay [LinkNoDelay 1]}  # as Shadow's TCP always is
  kist-global: {torrc: *nodelay}
  pctcp: {torrc: *nodelay}
  quic-one-stream: {base: quic, stream_per_circuit: false}
  quic:
  quic-cubic:
  quic-no-restart: {base: quic, idle_restart: false}
  kist-deadlines: {base: kist-fast, first_window: 0}
  kist-fast: {torrc: *nodelay}
  quic-fast:
seeds: 211-215
bootstrap: 40 s
warmup: 8 s
duration: 60 s
drain: 15 s
