# Three members of etcd, or one with PEERS=0 and MEMBERS=etcd1:2379.
x-member: &member
  image: host
  volumes: ["${RELEASE_FOLDER}:/release:ro", "./member:/member:ro"]
  entrypoint: /member
  environment:
    MEMBERS: ${MEMBERS:-etcd1:2379,etcd2:2379,etcd3:2379}
    SNAPSHOT_COUNT: ${SNAPSHOT_COUNT}
    CATCH_UP_ENTRIES: ${CATCH_UP_ENTRIES}
    COMPACTION_BATCH: ${COMPACTION_BATCH}

services:
  etcd1: {<<: *member, command: etcd1}
  etcd2: {<<: *member, command: etcd2, scale: "${PEERS:-1}"}
  etcd3: {<<: *member, command: etcd3, scale: "${PEERS:-1}"}
  client:
    image: host
    command: elsewhen workload etcd --endpoints ${MEMBERS:-etcd1:2379,etcd2:2379,etcd3:2379} ${EXTRA---extra=defragment,compact-deletes} ${LOAD:-}
    x-elsewhen: {faults: false}

x-elsewhen:
  ready: message
  check: [etcd]
  # Releases from 3.5 on can otherwise lose the rename of a snapshot, which looks like several bugs.
  durability: ${DURABILITY:-gentle}
  vary:
    SNAPSHOT_COUNT: [10, 50, 10000]
    CATCH_UP_ENTRIES: [5, 20, 5000]
    COMPACTION_BATCH: [1, 10, 1000]
