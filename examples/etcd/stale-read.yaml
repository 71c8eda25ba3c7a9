# The cluster of compose.yaml, with the faults that a stale read needs. See docs/etcd.md.
x-member: &member
  image: host
  volumes: [".:/src"]
  # A member that finds its data folder ignores the --initial flags and rejoins.
  entrypoint:
    - ${ETCD:-etcd}
    - --data-dir=/data
    - --logger=${LOGGER:-zap}
    - --listen-client-urls=http://0.0.0.0:2379
    - --listen-peer-urls=http://0.0.0.0:2380
    - --initial-cluster=etcd1=http://etcd1:2380,etcd2=http://etcd2:2380,etcd3=http://etcd3:2380

services:
  etcd1:
    <<: *member
    # Its shorter timeout makes it the first leader in most timelines.
    command: --name=etcd1 --election-timeout=500 --advertise-client-urls=http://etcd1:2379 --initial-advertise-peer-urls=http://etcd1:2380
  etcd2:
    <<: *member
    command: --name=etcd2 --advertise-client-urls=http://etcd2:2379 --initial-advertise-peer-urls=http://etcd2:2380
  etcd3:
    <<: *member
    command: --name=etcd3 --advertise-client-urls=http://etcd3:2379 --initial-advertise-peer-urls=http://etcd3:2380
  client:
    image: host
    command: elsewhen workload etcd --endpoints etcd1:2379,etcd2:2379,etcd3:2379 --mix read --rate 40 --watchers 1
    x-elsewhen: {faults: false}  # a killed client would forget what it has to check

x-elsewhen:
  ready: message
  check: [etcd]
  schedule:
    - {fault: delay, nodes: [etcd1, etcd2, etcd3], port: 2380, direction: in, delay: 200ms..300ms, at: 0s, for: 1500ms}
    - {fault: pause, nodes: [etcd1], at: 1200ms..1500ms, for: 2200ms..3s, catch_up: 100ms..600ms}
