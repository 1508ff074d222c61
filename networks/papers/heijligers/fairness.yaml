# Heijligers (2021), scenario 6: two circuits that share only the link from exit to middle.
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
  positions: {exit: 2, guard: 2, middle: 1}
workload:
  servers: 1
  new_circuits: false
  bulk:
    clients: 2
    size: 5000 KiB
    paths: [[relay3guard, relay5middle, relay1exit], [relay4guard, relay5middle, relay1exit]]
variants:  # the thesis' "vanilla" is Tor of 2021, with KIST; its QUIC had KISTLite, and no restart
  kist: &tor2021 {circuit_control: fixed, torrc: [KISTSchedRunInterval 10]}
  quic: &quic {<<: *tor2021, base: quic, scheduler: kistlite, idle_restart: false}
seeds: 3
bootstrap: 35 s
warmup: 10 s
duration: 40 s
