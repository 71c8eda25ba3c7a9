services:
  init:
    image: ledger-server
    container_name: init
    hostname: init
    user: root
    entrypoint: [chown, "1000:1000", /data]
    volumes: ["data:/data"]
  server:
    image: ledger-server
    container_name: server
    hostname: server
    init: true
    environment: {MENDED: "${MENDED:-}"}
    volumes: ["data:/data"]
    depends_on: {init: {condition: service_completed_successfully}}
  client:
    image: ledger-client
    container_name: client
    hostname: client
    init: true
    volumes: ["data:/data:ro"]
    depends_on: [server]

volumes:
  data:
