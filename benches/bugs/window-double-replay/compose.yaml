services:
  ledger:
    image: host
    command: /app/program
    volumes: [".:/app:ro", /data]
