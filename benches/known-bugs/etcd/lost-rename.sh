#!/bin/bash
# Shows natively what a member does after it loses the rename of a snapshot. It exits 1 if the
# members then disagree. A hard link keeps the old database, as a power cut would.
# Usage: lost-rename.sh ETCD [--keep-rename]
set -euo pipefail
etcd=$(realpath "$(command -v "$1")")
cd "$(mktemp -d)"
pids=()
trap '{ kill -KILL "${pids[@]}"; wait; } 2>/dev/null; rm -r "$PWD"' EXIT

start() {
    "$etcd" --name="m$1" --snapshot-count=10 --snapshot-catchup-entries=5 \
        --initial-cluster=m1=http://127.0.24.1:2380,m2=http://127.0.24.2:2380,m3=http://127.0.24.3:2380 \
        --{listen,advertise}-client-urls="http://127.0.24.$1:2379" \
        --{listen,initial-advertise}-peer-urls="http://127.0.24.$1:2380" 2>>"m$1.log" &
    pids[$1]=$!
}
crash() {
    kill -KILL "${pids[$1]}"
    wait "${pids[$1]}" || true
} 2>/dev/null
ask() {
    curl --silent --fail --noproxy '*' --max-time 3 --retry 30 --retry-all-errors --retry-delay 1 \
        "http://127.0.24.$1:2379/v3/kv/$2" --data "$3"
}
put() { ask "$1" put "{\"key\": \"$(base64 <<<"$2")\"}" >/dev/null; }
keys() { ask "$1" range '{"key": "AA==", "range_end": "AA==", "count_only": true}' | grep -o 'count":"[0-9]*' | tr -dc 0-9; }

for member in 1 2 3; do start $member; done
put 3 first
crash 3
for key in {1..40}; do put 1 "$key"; done

snap=m3.etcd/member/snap
ln $snap/db old.db
start 3
keys 3 >/dev/null
sleep 1
crash 3
if [[ ${2:-} != --keep-rename ]]; then
    mv $snap/db "$(grep -o "$snap/[0-9a-f]*\.snap\.db" m3.log | tail -1)"
    mv old.db $snap/db
fi
start 3
counts=("$(keys 1)" "$(keys 3)")
echo "Member 1 has ${counts[0]} keys, and member 3 has ${counts[1]}."
((counts[0] == counts[1]))
