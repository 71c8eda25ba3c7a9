#!/bin/sh
# Starts the member whose number is the argument.
set -eu
echo "$1" >/data/myid
exec java -Xmx256m -cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar \
    org.apache.zookeeper.server.quorum.QuorumPeerMain /src/zoo.cfg
