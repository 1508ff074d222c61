# Basyoni et al. (2021), with a tenth of their relays and 10 of their 350 clients.
network:
  relays: 5
  relay_bandwidth: 100 Mbit  # the paper gives none
  latency: 50 ms
  latency_max: 100 ms
  loss: 1%
  loss_max: 2.5%
  tcp_controller: cubic  # the paper names none; this is the default of Linux and of its QUIC
  oniontrace: false
workload:
  servers: 2
  web: {clients: 9, size: 2 MB, timeout: 10 min}
  bulk: {clients: 1, size: 5 MB}
  video: {clients: 1, length: 2 min}
variants:  # the paper's "vanilla" is Tor 0.3.3, with KIST
  kist: &tor2018 {circuit_control: fixed, torrc: [KISTSchedRunInterval 10]}
  pctcp: *tor2018
  quic: {<<: *tor2018, scheduler: kistlite}
seeds: 5
bootstrap: 35 s
warmup: 5 s
duration: 3 min
