# Heijligers (2021), scenario 1: no latency and no loss.
# A path crosses two of the star's links, so it has twice a link's latency and loss.
network:
  relays: 5
  relay_bandwidth: &link 839 Mbit  # 100 MiB/s
  client_bandwidth: *link
  server_bandwidth: *link
  relay_spread: false
  relay_limit: interface
  tcp_controller: cubic
  oniontrace: false
  latency: 0.1 ms
workload:
  servers: 1
  new_circuits: false
  web: {clients: 1, think_min: 0.3 s, think_max: 0.3 s}  # the pause spares the CPU
variants:  # the thesis' "vanilla" is Tor of 2021, with KIST; its QUIC had KISTLite, and no restart
  kist: &tor2021 {circuit_control: fixed, torrc: [KISTSchedRunInterval 10]}
  kistlite: *tor2021  # TCP with QUIC's scheduler
  quic: &quic {<<: *tor2021, base: quic, scheduler: kistlite, idle_restart: false}
seeds: 3
bootstrap: 35 s
warmup: 4 s
duration: 25 s
drain: 5 s
