services:
  volume:
    image: host
    command: /app/program
    volumes: [".:/app:ro"]
x-elsewhen:
  # The volume is in memory, so a crash would only start the chain again.
  faults: none
