services:
  broker:
    image: host
    command: /usr/lib/rabbitmq/bin/rabbitmq-server
    environment:
      HOME: /data
      PATH: /usr/lib/erlang/bin:/usr/bin
      LANG: C.UTF-8
      RABBITMQ_CONFIG_FILE: /src/rabbitmq.conf
      RABBITMQ_MNESIA_BASE: /data
      RABBITMQ_LOGS: "-"
    volumes:
      - ./rabbitmq:/src:ro
      - ../../target/servers/rabbitmq/usr/lib/erlang:/usr/lib/erlang:ro
      - ../../target/servers/rabbitmq/usr/lib/rabbitmq:/usr/lib/rabbitmq:ro
      - /data
  client:
    image: host
    command: python3 -sS /clients/rabbitmq_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
