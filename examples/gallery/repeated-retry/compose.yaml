x-python: &python
  image: host
  entrypoint: [python3, -sS]
  working_dir: /app
  environment: {PYTHONPATH: /common, MENDED: "${MENDED:-0}"}
  volumes: [".:/app:ro", "../common:/common:ro", /data]

services:
  bank:
    <<: *python
    command: [bank.py]
  shop:
    <<: *python
    command: [shop.py]
    x-elsewhen: {faults: false}
