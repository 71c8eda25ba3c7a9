x-member: &member
  image: host
  entrypoint: /src/start.sh
  volumes: ["../examples/servers/zookeeper:/src:ro", /data]

services:
  zk1: {<<: *member, command: "1"}
  zk2: {<<: *member, command: "2"}
  zk3: {<<: *member, command: "3"}
