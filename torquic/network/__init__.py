"""Writing run directories in tornettools' layout: a network, its workload, then a variant."""
