x-member: &member
  image: host
  entrypoint:
    - nats-server
    - --jetstream
    - --store_dir=/data
    - --cluster_name=example
    - --cluster=nats://0.0.0.0:6222
    - --routes=nats://nats1:6222,nats://nats2:6222,nats://nats3:6222

services:
  nats1: {<<: *member, command: --name=nats1}
  nats2: {<<: *member, command: --name=nats2}
  nats3: {<<: *member, command: --name=nats3}
  client:
    image: host
    command: python3 -sS /clients/nats_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
