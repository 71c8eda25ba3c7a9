services:
  db:
    image: host
    command: python3 -sS /clients/sqlite_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro", /data]

x-elsewhen: {ready: message}
