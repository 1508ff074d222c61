# Jansen et al. (2014), figures 4 and 6 to 8, at 1/400 of their hosts.
network:
  relays: 9
  relay_bandwidth: 4 Mbit  # the paper gives none
  oniontrace: false
  pcap: 9
workload:
  servers: 10
  web: {clients: 27, think_min: 1 ms, think_max: 60 s}
  bulk: {clients: 3}
  perf: {clients: 4, sizes: [50 KiB, 1 MiB, 5 MiB], timeout: 5 min}
variants:  # kistlite is the paper's "global"
  vanilla: &tor2013 {circuit_control: fixed, torrc: [KISTSchedRunInterval 10]}
  kistlite: *tor2013
  kist: *tor2013
  quic: *tor2013
seeds: 5
bootstrap: 40 s
warmup: 10 s
duration: 60 s
