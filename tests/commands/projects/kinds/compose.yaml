# Each kind of property, once met and once not.
services:
  judge:
    image: host
    command: [sh, /report.sh]
    environment: {SAFE: "${SAFE:-}"}
    volumes: ["./report.sh:/report.sh"]
x-elsewhen:
  faults: none
