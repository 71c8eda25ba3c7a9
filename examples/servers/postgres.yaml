x-server: &server
  image: host
  user: postgres
  entrypoint: /src/start.sh
  volumes: ["./postgres:/src:ro", /data]

services:
  primary:
    <<: *server
    # A commit returns once the standby shows it.
    command: -c synchronous_standby_names=* -c synchronous_commit=remote_apply
    healthcheck: {test: [CMD, bash, -c, "</dev/tcp/localhost/5432"], start_period: 1m, start_interval: 1s}
  standby:
    <<: *server
    environment: {PRIMARY: primary}
    depends_on: {primary: {condition: service_healthy}}
  client:
    image: host
    command: python3 -sS /clients/postgres_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
