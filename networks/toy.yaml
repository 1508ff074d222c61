# The smallest network with real congestion: ten slow relays, a little loss, one measured minute.
network:
  relays: 10
  relay_bandwidth: 8 Mbit
  loss: 0.05%
  pcap: [relay7guard]
workload:
  servers: 2
  web: {clients: 19, think_min: 0.5 s, think_max: 3.5 s}
  bulk: {clients: 5}
  perf: {clients: 2, sizes: [50 KiB, 50 KiB, 1 MiB], interval: 5 s}
variants: [vanilla, kist, quic]
bootstrap: 40 s
warmup: 10 s
duration: 1 min
