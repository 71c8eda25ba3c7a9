services:
  web:
    image: host
    command: python3 -sS /src/pandoc_server.py
    environment: {LD_LIBRARY_PATH: /opt/pandoc/usr/lib/x86_64-linux-gnu}
    volumes:
      - ./converters:/src:ro
      - ../../target/servers/pandoc:/opt/pandoc:ro
      - ../../target/servers/pandoc/usr/share/pandoc:/usr/share/pandoc:ro
      - /data
  client:
    image: host
    command: python3 -sS /clients/document_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
