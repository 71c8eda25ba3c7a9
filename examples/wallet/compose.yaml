# A service with an ordinary test suite. Nothing here is written for Elsewhen.
services:
  redis:
    image: host
    command: redis-server --dir /data --appendonly yes --appendfsync always --protected-mode no
    volumes: ["data:/data"]
    restart: unless-stopped
    healthcheck: {test: [CMD, redis-cli, ping], interval: 2s}
  api:
    image: host
    command: node /app/api.js
    volumes: ["./api.js:/app/api.js:ro"]
    environment: {MENDED: "${MENDED:-}"}
    restart: unless-stopped
    depends_on: {redis: {condition: service_healthy}}
    healthcheck: {test: [CMD, bash, -c, "echo > /dev/tcp/127.0.0.1/8000"], interval: 2s}
  tests:
    image: host
    command: node /app/wallet.test.js
    volumes: ["./wallet.test.js:/app/wallet.test.js:ro"]
    depends_on: {api: {condition: service_healthy}}
volumes: {data: {}}
