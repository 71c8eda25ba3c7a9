services:
  redis:
    image: host
    command: >
      redis-server --dir /data --protected-mode no
      --appendonly yes --appendfsync ${APPENDFSYNC:-everysec}
    volumes: [/data]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      start_period: 30s
      start_interval: 500ms
      interval: 60s
  client:
    image: host
    command: [python3, -sS, /app/power_client.py]
    environment: {PYTHONPATH: /common}
    volumes: [".:/app:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}  # a killed client would forget what it has to check

x-elsewhen:
  faults: [power]
