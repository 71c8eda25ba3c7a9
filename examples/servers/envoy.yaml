services:
  web:
    image: host
    command: /opt/envoy/envoy --config-path /src/envoy.yaml
    volumes: ["./envoy:/src:ro", "../../target/servers/envoy:/opt/envoy:ro"]
  origin:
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
