title: QUUX (2016)
.network: &network
  - network.relays=95
  - workload.servers=100
  - workload.web.clients=360
  - workload.bulk.clients=40
  - bootstrap=5min
  - warmup=25min
  - duration=30min
parts:
  network: {engine: shadow, full: *network}
  loss:
    engine: kernel
    together: 2
    full:
      - workload.bulk.size=32MiB
      - workload.bulk.timeout=30min
      - duration=30min
      - sweep.network.exit_loss=[0.001%, 0.01%, 0.1%, 0.5%, 1.832%]
      - sweep.workload.bulk.clients=[1, 2, 3, 4, 5, 6, 7, 8]
  today: {engine: shadow, full: *network}

.median: &median {metric: client_ttlb, group: web-320KiB, variant: quic}
.goodput: &goodput {part: loss, metric: relay_throughput, statistic: mean, variant: quic, baseline: vanilla}
claims:
  - {<<: *median, part: network, baseline: vanilla, published: -0.2}
  - {part: network, metric: ttfb, variant: quic, baseline: vanilla}
  - {<<: *goodput, at: {network.exit_loss: 0.00001, workload.bulk.clients: 1}}
  - {<<: *goodput, at: {network.exit_loss: 0.01832, workload.bulk.clients: 1}}
  - {<<: *goodput, at: {network.exit_loss: 0.01832, workload.bulk.clients: 4}}
  - {<<: *median, part: today, baseline: kist}

figures:
  section-5.1-one-client: {part: loss, at: {workload.bulk.clients: 1}, sweep: network.exit_loss, panels: [goodput]}
  section-5.1-four-clients: {part: loss, at: {workload.bulk.clients: 4}, sweep: network.exit_loss, panels: [goodput]}
  section-5.1-by-clients: {part: loss, at: {network.exit_loss: 0.01832}, sweep: workload.bulk.clients, panels: [goodput]}
  section-5.2: {part: network, panels: &main [ttfb, ttlb/web-320KiB, client_ttlb/web-320KiB, ttlb/bulk-5MiB]}
  today: {part: today, panels: *main}
