services:
  collector:
    image: host
    command: /app/program
    volumes: [".:/app:ro"]
    x-elsewhen: {faults: false}
  forwarder:
    image: host
    command: /app/program collector
    volumes: [".:/app:ro", /data]
x-elsewhen:
  faults: [partition, kill, duplicate, clock-jump, throttle]
