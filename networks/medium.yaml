# About 600 hosts.
network:
  relays: 100
  relay_bandwidth: 5 Mbit
  loss: 0.01%
workload:
  servers: 12
  web: {clients: 431}
  bulk: {clients: 24}
  perf: {clients: 30}
variants: [vanilla, kist, quic]
bootstrap: 1 min
warmup: 30 s
duration: 2 min
