services:
  db:
    image: host
    user: postgres
    command: /src/start.sh -c archive_timeout=${ARCHIVE_TIMEOUT:-0}
    environment: {PGHOST: /tmp}
    volumes: [".:/src:ro", /data, "backup:/backup"]
    healthcheck: {test: pg_isready, interval: 1h, start_period: 1m, start_interval: 1s}
  # Backups lie on this node's disk, so they outlive the database's.
  vault:
    image: host
    command: sleep infinity
    volumes: ["backup:/backup"]

volumes:
  backup:
