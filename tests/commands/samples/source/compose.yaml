# Uses as many fields of a finding as it can. Its own /etc keeps the host's out of the recording.
name: sample
services:
  db:
    image: host
    command: [/nap]
    hostname: primary
    environment: {ROLE: first}
    working_dir: /data
    user: "0:0"
    volumes: ["./nap:/nap:ro", "./etc:/etc", "data:/data", /scratch]
    restart: on-failure:2
    x-elsewhen: {zone: east, rack: r1}
  client:
    image: host
    command: [/nap]
    volumes: ["./nap:/nap:ro", "./etc:/etc"]
    depends_on: [db]
    healthcheck: {test: [CMD, /nap, check], interval: 1s}
    x-elsewhen: {faults: false}
volumes:
  data:
