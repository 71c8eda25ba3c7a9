x-mariadb: &mariadb
  image: host
  environment:
    PYTHONPATH: /common
    PATH: /opt/mariadb/usr/sbin:/opt/mariadb/usr/bin:/opt/mariadb/bin:/usr/sbin:/usr/bin
    LD_LIBRARY_PATH: /opt/mariadb/usr/lib/x86_64-linux-gnu

x-member: &member
  <<: *mariadb
  user: nobody
  entrypoint:
    - /src/start.sh
    - --wsrep-on
    - --wsrep-provider=/opt/mariadb/usr/lib/galera/libgalera_smm.so
    - --wsrep-cluster-address=gcomm://db1,db2,db3
    - --binlog-format=row
  volumes: ["./mariadb:/src:ro", "../../target/servers/mariadb:/opt/mariadb:ro", /data]

services:
  # This founds a cluster at each start, so aim faults at the other two.
  db1: {<<: *member, command: --wsrep-new-cluster --wsrep-node-address=db1}
  db2: {<<: *member, command: --wsrep-node-address=db2}
  db3: {<<: *member, command: --wsrep-node-address=db3}
  client:
    <<: *mariadb
    command: python3 -sS /clients/mariadb_client.py db1 db2 db3
    volumes:
      - ./clients:/clients:ro
      - ../gallery/common:/common:ro
      - ../../target/servers/mariadb:/opt/mariadb:ro
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
