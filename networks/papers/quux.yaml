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
    together: 6
    full:
      - workload.bulk.size=32MiB
      - workload.bulk.timeout=45min
      - duration=45min
      - sweep.network.exit_loss=[0.001%, 0.01%, 0.1%, 0.5%, 1.832%]
      - sweep.workload.bulk.clients=[1, 2, 3, 4, 5, 6, 7, 8]
  today: {engine: shadow, full: *network}

.median: &median {metric: client_ttlb, group: web-320KiB, variant: quic}
.slowest: &slowest {part: loss, metric: goodput, statistic: min, variant: quic, baseline: vanilla}
.wire: &wire {<<: *slowest, metric: wire_bytes, statistic: mean}
claims:
  - {<<: *median, part: network, baseline: vanilla, published: -0.2}
  - {<<: *median, part: network, variant: quic-bounded, baseline: quic}
  - {<<: *median, part: network, variant: quic-bounded, baseline: vanilla}
  - {part: network, metric: ttfb, variant: quic, baseline: vanilla}
  - {<<: *slowest, at: {network.exit_loss: 0.00001, workload.bulk.clients: 1}}
  - {<<: *slowest, at: {network.exit_loss: 0.01832, workload.bulk.clients: 1}}
  - {<<: *slowest, at: {network.exit_loss: 0.01832, workload.bulk.clients: 8}}
  - {<<: *wire, at: {network.exit_loss: 0.00001, workload.bulk.clients: 8}, published: 0.25}
  - {<<: *wire, at: {network.exit_loss: 0.01832, workload.bulk.clients: 2}, published: 0.0572}
  - {<<: *median, part: today, baseline: kist}

figures:
  section-5.1-one-client: {part: loss, at: {workload.bulk.clients: 1}, sweep: network.exit_loss, panels: [goodput]}
  section-5.1-eight-clients: {part: loss, at: {workload.bulk.clients: 8}, sweep: network.exit_loss, panels: [goodput]}
  section-5.1-by-clients: {part: loss, at: {network.exit_loss: 0.01832}, sweep: workload.bulk.clients, panels: [goodput]}
  section-5.1.1: {part: loss, at: {workload.bulk.clients: 8}, sweep: network.exit_loss, panels: [wire_bytes]}
  section-5.2: {part: network, panels: &main [ttfb, ttlb/web-320KiB, client_ttlb/web-320KiB, ttlb/bulk-5MiB]}
  today: {part: today, panels: *main}
