# Heijligers (2021), scenario 5: links of 25 ms, 0.01% loss and 0.1 ms jitter.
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
  latency: 50 ms
  loss: 0.02%
  jitter: 0.14 ms
workload:
  servers: 1
  new_circuits: false
  web: {clients: 1, think_min: 0, think_max: 0}
variants:  # the thesis' "vanilla" is Tor of 2021, with KIST; its QUIC had KISTLite, and no restart
  kist: &tor2021 {circuit_control: fixed, torrc: [KISTSchedRunInterval 10]}
  quic: &quic {<<: *tor2021, base: quic, scheduler: kistlite, idle_restart: false}
  quic-nh: {<<: *quic, hystart: false}
  quic-reno: {<<: *quic, link_controller: reno, hystart: true}
  quic-reno-nh: {<<: *quic, link_controller: reno, hystart: false}
  quic-restart: {<<: *quic, idle_restart: true}  # as Linux does
seeds: 3
bootstrap: 35 s
warmup: 4 s
duration: 25 s
drain: 5 s
