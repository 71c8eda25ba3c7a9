x-python: &python
  image: host
  entrypoint: [python3, -sS]
  working_dir: /app
  environment: {PYTHONPATH: /common, MENDED: "${MENDED:-0}"}
  volumes: [".:/app:ro", "../common:/common:ro", /data]

services:
  east1:
    <<: *python
    command: [box_office.py]
    x-elsewhen: {zone: east}
  east2:
    <<: *python
    command: [box_office.py]
    x-elsewhen: {zone: east}
  west1:
    <<: *python
    command: [box_office.py]
    x-elsewhen: {zone: west}
  west2:
    <<: *python
    command: [box_office.py]
    x-elsewhen: {zone: west}
  customers:
    <<: *python
    command: [customers.py]
    x-elsewhen: {faults: false}
