x-member: &member
  image: host
  entrypoint: /src/start.sh
  volumes: ["./zookeeper:/src:ro", /data]

services:
  zk1: {<<: *member, command: "1"}
  zk2: {<<: *member, command: "2"}
  zk3: {<<: *member, command: "3"}
  client:
    image: host
    command: python3 -sS /clients/zookeeper_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
