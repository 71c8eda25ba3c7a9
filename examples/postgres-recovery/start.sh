#!/bin/sh
# Starts PostgreSQL. An empty disk is filled from the backup, up to the time in /backup/target if
# that exists; or else afresh.
set -eu
for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
export PGDATA=/data/ready

if [ ! -d $PGDATA ]; then
    rm -rf /data/new
    if [ -d /backup/base ]; then
        cp -a /backup/base /data/new
        touch /data/new/recovery.signal
    else
        initdb --no-locale --auth=trust --wal-segsize=1 --pgdata=/data/new
    fi
    mv /data/new $PGDATA
    sync
fi
exec postgres -k /tmp -c archive_mode=on -c archive_command='cp %p /backup/%f && sync /backup/%f /backup' \
    -c restore_command='cp /backup/%f %p' -c recovery_target_action=promote -c hot_standby=off \
    -c recovery_target_time="$(cat /backup/target 2>/dev/null)" "$@"
