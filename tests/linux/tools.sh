#!/bin/bash
# Drives everyday tools in a scratch folder. The output is the same on every Linux machine.
set -euo pipefail
export LC_ALL=C TZ=UTC
umask 022
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d /tmp/tools-XXXXXX)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Prints how a command that may fail has ended.
status() {
    local code=0
    "$@" 2>&1 || code=$?
    echo "status $code"
}

shells() {
    dash <<'END'
for word in one two; do (echo "$word" | tr a-z A-Z); done
trap 'echo trapped' USR1
kill -USR1 $$
sleep 0.01 & wait $!
END
    paste <(seq 3) <(seq 4 6)
    sleep 1000 &
    kill -KILL $!
    wait $! 2>/dev/null || echo "killed $?"
    mkfifo fifo
    echo "through a fifo" >fifo &
    cat fifo
    wait
    coproc cat
    echo "through a coprocess" >&"${COPROC[1]}"
    head -n 1 <&"${COPROC[0]}"
    local input=${COPROC[1]}
    exec {input}>&-
    wait
    yes | head -n 2 || echo "pipeline ${PIPESTATUS[*]}"
    status dash -c ./missing
}

files() {
    mkdir -p tree/a/b tree/empty
    seq 20000 >tree/a/numbers
    install -m 750 tree/a/numbers tree/a/b/program
    ln tree/a/numbers tree/hard
    ln -s a/numbers tree/soft
    truncate -s 1M tree/sparse
    dd if=tree/hard of=tree/sparse bs=1k seek=4 count=2 conv=notrunc,fsync status=none
    touch -d '2020-02-03 04:05:06' tree/hard
    chmod -R go-w,g+r tree
    cp -a tree copy
    mv copy/a/b copy/moved
    stat -c '%n %A %h %s %y' copy/hard
    ls -AF copy
    find copy ! -type d -printf '%p %y %m %s %l\n' | sort
    find copy -type f -print0 | sort -z | xargs -0 -n 2 sha256sum
    realpath --relative-to=. copy/soft
    status rmdir copy
    status cat copy/missing
    rm -r copy
}

text() {
    seq 50000 | awk '{ print ($1 * 7919) % 10007, "line", $1 }' >lines
    sort -n -S 256K -T . lines | cut -d ' ' -f 1 | uniq -c | tail -n 2
    grep -Ec '^1[0-9]*7 ' lines
    grep -rl '^19999$' tree | sort
    cp lines edited
    sed -i '3s/line/row/; 5d' edited
    status diff lines edited
    split -n 3 lines part-
    cat part-* | tee joined | wc
    cmp lines joined
    tac lines | base64 | md5sum
    date -d @1000000000 '+%F %T'
}

archives() {
    tar --sort=name -czf tree.tar.gz tree
    tar -tzf tree.tar.gz
    mkdir unpacked
    tar -xzf tree.tar.gz -C unpacked
    diff -r tree unpacked/tree
    stat -c '%n %a %h %Y' unpacked/tree/hard
    gzip -9 joined
    gunzip -c joined.gz | cksum
}

processes() {
    status timeout 0.1 sleep 1000
    status timeout 1000 false
    status flock lock flock -n lock true
    status flock lock true
    seq 8 | xargs -P 4 -n 1 expr 100 + | sort
    env -i NAME=value nice /usr/bin/env
    setsid -w echo "in a session"
}

database() {
    sqlite3 store.db <<'END'
PRAGMA journal_mode = WAL;
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
    SELECT i, i * i % 97 AS square FROM n;
CREATE INDEX by_square ON t(square);
BEGIN; DELETE FROM t; ROLLBACK;
END
    sqlite3 store.db 'VACUUM; SELECT count(*), sum(square) FROM t; PRAGMA integrity_check'
}

interpreters() {
    perl <<'END'
use strict;
use warnings;
pipe(my $reader, my $writer) or die $!;
my $child = fork() // die $!;
if ($child == 0) { print $writer "from a child\n"; exit 3 }
close $writer;
print <$reader>;
waitpid $child, 0;
print $? >> 8, " ", join(",", glob "part-*"), " ", -s "lines", " ", `echo quoted`;
END
    /usr/bin/python3 -I "$here/tools.py"
}

for part in shells files text archives processes database interpreters; do
    echo "== $part"
    "$part"
done
