services:
  client: {image: host, volumes: [".:/app:ro"], command: /app/program}
x-elsewhen: {faults: none, check: cas-register}
