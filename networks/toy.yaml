# The smallest network with real congestion: ten slow relays and a little loss.
network:
  relays: 10
  relay_bandwidth: 7 Mbit
  loss: 0.05%
  pcap: [relay7guard]  # a slow one: capturing is costly under Shadow
workload:
  servers: 2
  web: {clients: 15, think_min: 0.5 s, think_max: 3.5 s}
  bulk: {clients: 6}
  perf: {clients: 2, sizes: [50 KiB, 50 KiB, 1 MiB], interval: 10 s}
variants: [vanilla, kist, quic]
bootstrap: 40 s
warmup: 10 s
duration: 100 s
