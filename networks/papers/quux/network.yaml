# QUUX (2016), section 4.4: its Shadow network, at a tenth of its hosts.
network:
  relays: 10
  positions: {middle: 66, guard: 14, exit: 10, exitguard: 5}
  relay_bandwidth: 4 Mbit  # the thesis gives none
  oniontrace: false
workload:
  servers: 10
  web: {clients: 36}
  bulk: {clients: 4}
variants:  # Tor 0.2.7 had neither KIST nor congestion control for circuits
  vanilla: {circuit_control: fixed}
  quic: {circuit_control: fixed, scheduler: vanilla}
  quic-bounded: {base: quic, scheduler: kist}  # with the host-wide bound
seeds: 5
bootstrap: 40 s
warmup: 10 s
duration: 60 s
