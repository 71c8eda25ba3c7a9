x-python: &python
  image: host
  entrypoint: [python3, -sS]
  working_dir: /app
  environment: {PYTHONPATH: /common, MENDED: "${MENDED:-0}"}
  volumes: [".:/app:ro", "../common:/common:ro", /data]

services:
  origin:
    <<: *python
    command: [lease.py, origin]
  cache:
    <<: *python
    command: [lease.py, cache]
  publisher:
    <<: *python
    command: [publisher.py]
    x-elsewhen: {faults: false}
