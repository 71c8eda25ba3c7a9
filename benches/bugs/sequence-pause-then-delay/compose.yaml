services:
  server:
    image: host
    command: /app/program
    volumes: [".:/app:ro"]
    x-elsewhen: {faults: false}
  client:
    image: host
    command: /app/program server
    volumes: [".:/app:ro"]
x-elsewhen:
  faults: [pause, delay, clock-jump, clock-drift, disk-slow]
