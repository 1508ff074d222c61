# 100% of the Tor network, from tornettools. docs/networks.md says which inputs to fetch:
#     torquic simulate tornettools-100 --set network.tornettools.inputs=FOLDER
network:
  tornettools:
    scale: 100%
variants: [kist, quic]
bootstrap: 2 min
warmup: 15 min
duration: 40 min
