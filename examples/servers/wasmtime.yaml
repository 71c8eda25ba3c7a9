services:
  web:
    image: host
    command: python3 -sS /src/wasmtime_server.py
    environment: {PYTHONPATH: /opt/wasmtime}
    volumes: ["./converters:/src:ro", "../../target/servers/wasmtime:/opt/wasmtime:ro", /data]
  client:
    image: host
    command: python3 -sS /clients/document_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
