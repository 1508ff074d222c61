# The lossless point again, to check Shadow's ratios against Linux. Shadow's TCP never restarts.
network:
  relays: 8
  relay_bandwidth: 20 Mbit
  client_bandwidth: 200 Mbit
  tcp_idle_restart: false
  oniontrace: false
workload:
  web: {clients: 20, think_max: 5 s}
  bulk: {clients: 4}
variants:
  kist:
  kist-nodelay: {base: kist, torrc: [LinkNoDelay 1]}  # as Shadow's TCP always is
  quic:
  quic-fast:
seeds: 211-215
bootstrap: 40 s
warmup: 6 s
duration: 30 s
drain: 4 s
