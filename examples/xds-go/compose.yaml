services:
  plane:
    image: host
    command: /xds-go -target :18000 -adapter :17000
    volumes: ["${XDS_GO:-./xds-go}:/xds-go:ro"]
    healthcheck: {test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/17000"], interval: 1h, start_period: 1m, start_interval: 100ms}
  client:
    image: host
    command: elsewhen xds --target plane:18000 --adapter plane:17000 --timeout 1m ${FEATURE-/src/converge.feature}
    volumes: [".:/src:ro"]
    depends_on: {plane: {condition: service_healthy}}
    x-elsewhen: {faults: false}

# The adapter's own port is spared, since a call that it half took cannot be repeated.
x-elsewhen:
  faults:
    reset: {port: 18000, weight: 3}
    delay: {port: 18000, delay: 1ms..1s}
