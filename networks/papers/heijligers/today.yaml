# Heijligers' realistic scenario with today's Tor, and our own link.
# A path crosses two of the star's links, so it has twice a link's latency and loss.
network:
  relays: 5
  relay_bandwidth: &link 839 Mbit  # 100 MiB/s
  client_bandwidth: *link
  server_bandwidth: *link
  relay_spread: false
  relay_limit: interface
  oniontrace: false
  latency: 50 ms
  loss: 0.02%
  jitter: 0.14 ms
workload:
  servers: 1
  new_circuits: false
  web: {clients: 1, think_min: 0, think_max: 0}
variants:
  kist:
  kist-nodelay: {base: kist, torrc: [LinkNoDelay 1]}
  quic:
seeds: 6
bootstrap: 35 s
warmup: 4 s
duration: 25 s
drain: 5 s
