services:
  cache:
    image: host
    command: /app/program
    volumes: [".:/app:ro"]
