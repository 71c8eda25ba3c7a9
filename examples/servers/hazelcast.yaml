x-member: &member
  image: host
  command: java -cp /opt/hazelcast/* -Dhazelcast.config=/src/hazelcast.yaml com.hazelcast.core.server.HazelcastMemberStarter
  volumes: ["./hazelcast:/src:ro", "../../target/servers/hazelcast:/opt/hazelcast:ro"]

services:
  member1: *member
  member2: *member
  client:
    image: host
    command: python3 -sS /clients/hazelcast_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
