x-node: &node
  image: host
  volumes: ["./conf:/conf"]
  entrypoint: [sh, /conf/start.sh]

# Each check starts a process, so check often only while starting.
x-timing: &timing
  start_period: 30s
  start_interval: 500ms
  interval: 60s

x-server: &server
  <<: *node
  healthcheck:
    <<: *timing
    test: [CMD, redis-cli, -e, dbsize]  # a replica refuses this until it has synchronised

x-replica: &replica
  <<: *server
  command: [redis-server, server.conf, replica.conf]
  depends_on:
    redis1: {condition: service_healthy}

x-sentinel: &sentinel
  <<: *node
  command: [redis-sentinel, sentinel.conf]
  healthcheck:
    <<: *timing
    test: [CMD, redis-cli, -e, -p, "26379", ping]
  # A sentinel looks for replicas when it starts, and then only every 10 seconds.
  depends_on:
    redis2: {condition: service_healthy}
    redis3: {condition: service_healthy}

services:
  redis1:
    <<: *server
    command: [redis-server, server.conf]
  redis2: *replica
  redis3: *replica
  sentinel1: *sentinel
  sentinel2: *sentinel
  sentinel3: *sentinel
  client:
    image: host
    volumes: ["./client:/client"]
    command: [python3, -I, /client/client.py]
    depends_on:
      sentinel1: {condition: service_healthy}
      sentinel2: {condition: service_healthy}
      sentinel3: {condition: service_healthy}
    x-elsewhen: {faults: false}  # a killed client would forget what it has to check

x-elsewhen:
  ready: message
