x-python: &python
  image: host
  entrypoint: [python3, -sS]
  working_dir: /app
  environment: {PYTHONPATH: /common, MENDED: "${MENDED:-0}"}
  volumes: [".:/app:ro", "../common:/common:ro", /data]

services:
  store:
    <<: *python
    command: [spool_store.py]
  auditor:
    <<: *python
    command: [/common/auditor.py, "15", a failed fsync costs no acknowledged entry]
    x-elsewhen: {faults: false}

x-elsewhen:
  faults:
    default: true
    disk-error: {path: /data, operations: fsync}
