#!/bin/sh
# Starts PostgreSQL. The first time, it makes the data folder: afresh, or as a standby of $PRIMARY.
set -eu
for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
export PGDATA=/data/ready

if [ ! -d $PGDATA ]; then
    rm -rf /data/new
    if [ -n "${PRIMARY:-}" ]; then
        pg_basebackup --host="$PRIMARY" --write-recovery-conf --checkpoint=fast --pgdata=/data/new
    else
        initdb --no-locale --auth=trust --pgdata=/data/new
        echo 'CREATE TABLE numbers (n integer)' | postgres --single -D /data/new postgres
        printf 'host %s all all trust\n' all replication >>/data/new/pg_hba.conf
    fi
    mv /data/new $PGDATA
    sync
fi
exec postgres -h '*' -k /tmp "$@"
