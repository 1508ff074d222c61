# The same steps at the map's 1% loss on relays of 20 Mbit, for Linux's own TCP.
network: {relays: 8, relay_bandwidth: 20 Mbit, client_bandwidth: 200 Mbit, loss: 1%, oniontrace: false}
workload:
  web: {clients: 20, think_max: 5 s}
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
seeds: 221-225
bootstrap: 40 s
warmup: 8 s
duration: 40 s
drain: 10 s
