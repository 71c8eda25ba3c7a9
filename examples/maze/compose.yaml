services:
  game:
    image: host
    command: python3 -sS /app/maze.py
    volumes: [".:/app:ro"]
x-elsewhen:
  faults: none
