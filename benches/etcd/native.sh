#!/bin/bash
# Runs the cluster and the client of busy.yaml on this machine's loopback, in the current folder.
# Usage: native.sh ELSEWHEN SECONDS
set -euo pipefail

hosts=(127.0.23.{1,2,3})
members=()
trap 'kill -KILL "${members[@]}"; wait' EXIT
for host in "${hosts[@]}"; do
    peers+=("$host=http://$host:2380")
    endpoints+=("$host:2379")
done
IFS=,
for host in "${hosts[@]}"; do
    etcd --name="$host" --initial-cluster="${peers[*]}" \
        --{listen,advertise}-client-urls="http://$host:2379" \
        --{listen,initial-advertise}-peer-urls="http://$host:2380" &
    members+=($!)
done
ANTITHESIS_OUTPUT_DIR=. timeout "$2" "$1" workload etcd --endpoints "${endpoints[*]}" \
    --rate 100 --mix ledger --watchers 0 || (($? == 124))
