# The network of Basyoni et al. (2021), cut down as in quictor-network, with today's Tor.
network:
  relays: 5
  relay_bandwidth: 100 Mbit  # the paper gives none
  latency: 50 ms
  latency_max: 100 ms
  loss: 1%
  loss_max: 2.5%
  oniontrace: false
workload:
  servers: 2
  web: {clients: 9, size: 2 MB, timeout: 10 min}
  bulk: {clients: 1, size: 5 MB}
  video: {clients: 1, length: 2 min}
variants: [kist, pctcp, quic]
seeds: 5
bootstrap: 35 s
warmup: 5 s
duration: 3 min
