x-python: &python
  image: host
  entrypoint: [python3, -sS]
  working_dir: /app
  environment: {PYTHONPATH: /common, MENDED: "${MENDED:-0}"}
  volumes: [".:/app:ro", "../common:/common:ro", /data]

services:
  store:
    <<: *python
    command: [snapshot_store.py]
  auditor:
    <<: *python
    command: [/common/auditor.py, "15", an acknowledged rename is on the disk]
    x-elsewhen: {faults: false}
