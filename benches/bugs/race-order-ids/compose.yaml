services:
  shop:
    image: host
    command: /app/program
    volumes: [".:/app:ro"]
