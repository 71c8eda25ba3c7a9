services:
  broker:
    image: host
    command: /src/start.sh
    environment: {CLASSPATH: /opt/kafka/*}
    volumes: ["./kafka:/src:ro", "../../target/servers/kafka:/opt/kafka:ro", /data]
  client:
    image: host
    command: python3 -sS /clients/kafka_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
