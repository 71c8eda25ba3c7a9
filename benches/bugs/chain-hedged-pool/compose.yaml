services:
  server:
    image: host
    command: /app/program
    volumes: [".:/app:ro"]
  client:
    image: host
    command: /app/program server
    volumes: [".:/app:ro"]
    x-elsewhen: {faults: false}
