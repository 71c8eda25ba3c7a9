services:
  web:
    image: host
    command: node /src/server.js
    volumes: ["./node:/src:ro", /data]
  client:
    image: host
    command: python3 -sS /clients/document_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
