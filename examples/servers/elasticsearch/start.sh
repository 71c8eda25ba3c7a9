#!/bin/sh
# Starts Elasticsearch on the node's own address, so that it enforces its bootstrap checks.
set -eu
# It adds a keystore to its settings, which are read-only here.
export ES_PATH_CONF=/tmp/config
cp -R /opt/elasticsearch/config $ES_PATH_CONF
exec /opt/elasticsearch/bin/elasticsearch -Epath.data=/data -Enetwork.host=_site_ \
    -Ecluster.initial_master_nodes=search -Enode.name=search -Expack.security.enabled=false
