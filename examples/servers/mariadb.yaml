x-mariadb: &mariadb
  image: host
  environment:
    PYTHONPATH: /common
    PATH: /opt/mariadb/usr/sbin:/opt/mariadb/usr/bin:/usr/sbin:/usr/bin
    LD_LIBRARY_PATH: /opt/mariadb/usr/lib/x86_64-linux-gnu

services:
  db:
    <<: *mariadb
    user: nobody
    command: /src/start.sh
    volumes: ["./mariadb:/src:ro", "../../target/servers/mariadb:/opt/mariadb:ro", /data]
  client:
    <<: *mariadb
    command: python3 -sS /clients/mariadb_client.py db
    volumes:
      - ./clients:/clients:ro
      - ../gallery/common:/common:ro
      - ../../target/servers/mariadb:/opt/mariadb:ro
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
