#!/bin/sh
# Starts a broker that is its own controller, with the heap of Kafka's own script.
set -eu
if [ ! -f /data/meta.properties ]; then
    java kafka.tools.StorageTool format --cluster-id example --config /src/server.properties
    sync
fi
exec java -Xms1g -Xmx1g -XX:+UseG1GC kafka.Kafka /src/server.properties
