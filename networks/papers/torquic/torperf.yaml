# Is the model plausible? The headline's kind of network with the Tor of 2019, against Torperf.
# The bulk clients are fitted to its median for 1 MiB, 3.35 s: on seed 101, 15 give 3.28 s and 30
# give 3.74 s. The probes have the timeout that its file has for their size.
network:
  tornettools: {scale: 0.2%, perf_clients: 0}
  resample: false  # a load fits only one sample of so few relays
  oniontrace: false
workload:
  bulk: {clients: 17}
  perf: {clients: 20, sizes: [1 MiB, 1 MiB, 1 MiB, 5 MiB], interval: 4 s}
  classes:
    probe: {kind: perf, clients: 8, sizes: [50 KiB], interval: 2 s, timeout: 15 s}
variants:
  kist: {circuit_control: fixed, torrc: [KISTSchedRunInterval 10]}
seeds: 201-203
bootstrap: 50 s
warmup: 8 s
duration: 16 s
drain: 16 s
