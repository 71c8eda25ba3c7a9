#!/bin/sh
# Usage: start.sh PROGRAM FILE...
# Redis records each failover in its configuration. So every node gets its own
# copy, joined from the FILEs in /conf, and keeps it when it restarts.
set -eu
program=$1
shift
if [ ! -s /data/redis.conf ]; then
    mkdir -p /data
    cd /conf
    cat "$@" >/data/redis.conf
fi
exec "$program" /data/redis.conf
