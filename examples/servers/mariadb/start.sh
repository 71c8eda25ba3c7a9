#!/bin/sh
# Starts MariaDB with these arguments. The first time, it makes the data folder.
set -eu
base=/opt/mariadb/usr

if [ ! -d /data/ready ]; then
    rm -rf /data/new
    mariadb-install-db --no-defaults --basedir=$base --datadir=/data/new --extra-file=/src/schema.sql
    mv /data/new /data/ready
    sync
fi
exec mariadbd --no-defaults --basedir=$base --datadir=/data/ready --socket=/tmp/mariadb.sock "$@"
