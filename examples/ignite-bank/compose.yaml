x-node: &node
  image: host
  working_dir: /jars
  entrypoint: [java, "@java.options", -XX:+UseSerialGC]
  environment:
    ATOMICITY: ${ATOMICITY:-TRANSACTIONAL}
    CONCURRENCY: ${CONCURRENCY:-OPTIMISTIC}
    ISOLATION: ${ISOLATION:-SERIALIZABLE}
    BACKUPS: ${BACKUPS:-1}
    SERVERS: 2
    ACCOUNTS: 10
    PARTITIONS: 32
    PATIENCE_SECONDS: 10
  volumes: ["${JARS:-./target}:/jars:ro", /data]
  command: example.Server server1 server2

services:
  server1: *node
  server2: *node
  bank:
    <<: *node
    command: example.Bank server1 server2
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
