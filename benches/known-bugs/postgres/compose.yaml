x-client: &client
  image: host
  environment: {GOMAXPROCS: "1", FILL_FACTOR: "${FILL_FACTOR}"}
  volumes: ["${RELEASE_FOLDER}:/release:ro"]
  x-elsewhen: {faults: false}

services:
  db:
    image: host
    entrypoint:
      - sh
      - -c
      - chown -R nobody /data && exec setpriv --reuid=nobody --regid=nogroup --clear-groups "$$@"
      - start
    command: >
      /release/postgres/bin/postgres -D /data -h 0.0.0.0 -k /tmp
      -c shared_buffers=${SHARED_BUFFERS} -c max_wal_size=${MAX_WAL_SIZE} -c min_wal_size=2MB
      -c autovacuum_naptime=${AUTOVACUUM_NAPTIME} -c idle_in_transaction_session_timeout=10s
    stop_signal: SIGINT
    volumes: ["${RELEASE_FOLDER}/postgres:/release/postgres:ro", "${RELEASE_FOLDER}/data:/data"]
  client:
    <<: *client
    command: elsewhen workload adapter --model list-append /release/adapter
  chores:
    <<: *client
    command: /release/adapter maintain

x-elsewhen:
  ready: message
  check: [{model: list-append, level: serializable}]
  vary:
    SHARED_BUFFERS: [1MB, 16MB]
    MAX_WAL_SIZE: [4MB, 1GB]
    AUTOVACUUM_NAPTIME: [5s, 60s]
    FILL_FACTOR: [10, 100]
