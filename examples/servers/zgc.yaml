services:
  web:
    image: host
    command: java -XX:+UseZGC -Xlog:gc -cp /opt/zgc Documents
    volumes: ["../../target/servers/zgc:/opt/zgc:ro", /data]
  client:
    image: host
    command: python3 -sS /clients/document_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
