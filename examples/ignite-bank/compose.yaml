x-node: &node
  image: host
  entrypoint: [java, "@/src/java.options"]
  environment:
    ATOMICITY: ${ATOMICITY:-TRANSACTIONAL}
    CONCURRENCY: ${CONCURRENCY:-OPTIMISTIC}
    ISOLATION: ${ISOLATION:-SERIALIZABLE}
    BACKUPS: ${BACKUPS:-1}
    CLASSPATH: /jars/*
  volumes: [".:/src:ro", "${JARS:-./target}:/jars:ro", /data]
  command: example.Server server1 server2

services:
  server1: *node
  server2: *node
  bank:
    <<: *node
    command: example.Bank server1 server2
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
