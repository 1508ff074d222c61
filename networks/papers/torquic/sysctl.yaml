# What an operator gains at the lossy point with one sysctl, and today's Tor.
network: {relays: 8, relay_bandwidth: 20 Mbit, client_bandwidth: 200 Mbit, loss: 1%, oniontrace: false}
workload:
  web: {clients: 20, think_max: 5 s}
cases:
  reno:
  no-restart: {network.tcp_idle_restart: false}
  cubic: {network.tcp_controller: cubic}
  bbr: {network.tcp_controller: bbr}
variants: [kist]
seeds: 221-225
bootstrap: 40 s
warmup: 8 s
duration: 40 s
drain: 10 s
