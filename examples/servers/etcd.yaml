x-member: &member
  image: host
  volumes: ["../../target/servers/etcd:/opt/etcd:ro", /data]
  entrypoint:
    - /opt/etcd/bin/etcd
    - --data-dir=/data
    - --listen-client-urls=http://0.0.0.0:2379
    - --listen-peer-urls=http://0.0.0.0:2380
    - --initial-cluster=etcd1=http://etcd1:2380,etcd2=http://etcd2:2380,etcd3=http://etcd3:2380

services:
  etcd1:
    <<: *member
    command: --name=etcd1 --advertise-client-urls=http://etcd1:2379 --initial-advertise-peer-urls=http://etcd1:2380
  etcd2:
    <<: *member
    command: --name=etcd2 --advertise-client-urls=http://etcd2:2379 --initial-advertise-peer-urls=http://etcd2:2380
  etcd3:
    <<: *member
    command: --name=etcd3 --advertise-client-urls=http://etcd3:2379 --initial-advertise-peer-urls=http://etcd3:2380
  client:
    image: host
    command: python3 -sS /clients/etcd_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
