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
x-elsewhen:
  durability: strict
  max_down: 1
  quiet: 5s
  faults:
    partition: {weight: 2, shape: [one, zone]}
    delay: {delay: 1ms..20ms, distribution: pareto, port: 80, connections: 50%}
    pause: {nodes: db, for: 1s..2s, on: [time, after-send]}
  schedule:
    - {fault: kill, nodes: db, at: 1s, for: 1s}
    - {fault: disk-error, nodes: db, at: 3s, for: 1s, path: /data, operations: fsync, may_exit: true}
    - {fault: clock-jump, zones: east, at: 5s, for: 1s, offset: -1m}
