services:
  search:
    image: host
    user: nobody
    command: /src/start.sh
    environment: {ES_JAVA_HOME: /usr/lib/jvm/default-java, ES_JAVA_OPTS: -Xms512m -Xmx512m}
    volumes: ["./elasticsearch:/src:ro", "../../target/servers/elasticsearch:/opt/elasticsearch:ro", /data]
    tmpfs: [/tmp, /opt/elasticsearch/logs]
  client:
    image: host
    command: python3 -sS /clients/elasticsearch_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
