# The smallest network with real congestion: ten slow relays, a little loss, two measured minutes.
network:
  relays: 10
  relay_bandwidth: 5 Mbit
  loss: 0.1%
  pcap: 1
workload:
  servers: 2
  web: {clients: 12, think_min: 1 s, think_max: 7 s}
  bulk: {clients: 4}
  perf: {clients: 2, sizes: [50 KiB, 50 KiB, 1 MiB], interval: 10 s}
variants: [vanilla, kist, quic]
bootstrap: 40 s
warmup: 15 s
duration: 2 min
