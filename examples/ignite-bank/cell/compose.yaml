# Eight servers: two zones, of two racks, of two. Each rack holds one of a partition's four copies.
x-settings: &settings
  ATOMICITY: TRANSACTIONAL
  CONCURRENCY: OPTIMISTIC
  ISOLATION: SERIALIZABLE
  SERVERS: 8
  ACCOUNTS: 100
  PARTITIONS: 128
  BACKUPS: ${BACKUPS:-3}
  SPREAD_OVER: ${SPREAD_OVER-RACK}
  MAIN_ZONE: ${MAIN_ZONE-east}
  PATIENCE_SECONDS: ${PATIENCE_SECONDS:-3}
  PERSISTENCE: ${PERSISTENCE:-false}

x-node: &node
  image: host
  working_dir: /jars
  entrypoint: [java, "@java.options", "-XX:+Use${COLLECTOR:-Serial}GC"]
  volumes: ["${JARS:-../target}:/jars:ro", /data]
  command: example.Server east1a east2a west1a west2a

services:
  east1a:
    <<: *node
    environment: {<<: *settings, IGNITE_DATA_CENTER_ID: east, RACK: east1}
    x-elsewhen: {zone: east, rack: east1}
  east1b:
    <<: *node
    environment: {<<: *settings, IGNITE_DATA_CENTER_ID: east, RACK: east1}
    x-elsewhen: {zone: east, rack: east1}
  east2a:
    <<: *node
    environment: {<<: *settings, IGNITE_DATA_CENTER_ID: east, RACK: east2}
    x-elsewhen: {zone: east, rack: east2}
  east2b:
    <<: *node
    environment: {<<: *settings, IGNITE_DATA_CENTER_ID: east, RACK: east2}
    x-elsewhen: {zone: east, rack: east2}
  west1a:
    <<: *node
    environment: {<<: *settings, IGNITE_DATA_CENTER_ID: west, RACK: west1}
    x-elsewhen: {zone: west, rack: west1}
  west1b:
    <<: *node
    environment: {<<: *settings, IGNITE_DATA_CENTER_ID: west, RACK: west1}
    x-elsewhen: {zone: west, rack: west1}
  west2a:
    <<: *node
    environment: {<<: *settings, IGNITE_DATA_CENTER_ID: west, RACK: west2}
    x-elsewhen: {zone: west, rack: west2}
  west2b:
    <<: *node
    environment: {<<: *settings, IGNITE_DATA_CENTER_ID: west, RACK: west2}
    x-elsewhen: {zone: west, rack: west2}
  bank:
    <<: *node
    environment: *settings
    command: example.Bank ${BANK_TALKS_TO:-east1a east2a}
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
