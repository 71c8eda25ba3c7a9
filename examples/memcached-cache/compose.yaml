services:
  db:
    image: host
    user: postgres
    command: /src/start.sh
    volumes: ["../servers/postgres:/src:ro", /data]
  cache:
    image: host
    command: memcached -u nobody -t 1
  app:
    image: host
    command: python3 -sS /src/app.py
    environment: {OUTBOX: "${OUTBOX:-}", PGHOST: db, PGUSER: postgres}
    volumes: [".:/src:ro"]
  client:
    image: host
    command: sleep infinity
    volumes: ["./ask:/usr/local/bin/ask:ro"]
    x-elsewhen: {faults: false}
