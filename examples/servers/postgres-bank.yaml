# Transfers lose updates at read-committed, and none at serializable.
services:
  db:
    image: host
    user: postgres
    command: /src/start.sh
    volumes: ["./postgres:/src:ro", /data]
  client:
    image: host
    command: elsewhen workload postgres --endpoints db:5432 --model bank --isolation ${ISOLATION:-serializable}
    x-elsewhen: {faults: false}

x-elsewhen:
  ready: message
  check: [{model: bank, total: 1000}]
