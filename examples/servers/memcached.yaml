services:
  cache:
    image: host
    command: memcached --user=nobody
  client:
    image: host
    command: python3 -sS /clients/memcached_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
