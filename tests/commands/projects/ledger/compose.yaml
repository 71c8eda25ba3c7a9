# A ledger that a kill can leave unbalanced, unless RECOVER is set.
services:
  ledger:
    image: host
    command: [sh, /app/ledger.sh]
    environment: {RECOVER: "${RECOVER:-}"}
    volumes: ["./app:/app", /data]
x-elsewhen:
  faults: [kill]
