x-python: &python
  image: host
  entrypoint: [python3, -sS]
  working_dir: /app
  environment: {PYTHONPATH: /common, MENDED: "${MENDED:-0}"}
  volumes: [".:/app:ro", "../common:/common:ro", /data]

services:
  store:
    <<: *python
    command: [record_store.py]
  auditor:
    <<: *python
    command: [/common/auditor.py, "5000", every record is whole]
    x-elsewhen: {faults: false}
