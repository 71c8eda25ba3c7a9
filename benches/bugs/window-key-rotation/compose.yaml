services:
  signer:
    image: host
    command: /app/program
    volumes: [".:/app:ro", /data]
