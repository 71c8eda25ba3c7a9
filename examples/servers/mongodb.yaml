services:
  db:
    image: host
    command: /opt/mongodb/bin/mongod --dbpath /data --bind_ip_all
    volumes: ["../../target/servers/mongodb:/opt/mongodb:ro", /data]
  client:
    image: host
    command: python3 -sS /clients/mongodb_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
