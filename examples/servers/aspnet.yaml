services:
  web:
    image: host
    command: /opt/aspnet/lib/dotnet/dotnet /opt/aspnet/app/Documents.dll --urls http://*:8080
    working_dir: /opt/aspnet/app
    environment: {LD_LIBRARY_PATH: /opt/aspnet/lib}
    volumes: ["../../target/servers/aspnet:/opt/aspnet:ro", /data]
  client:
    image: host
    command: python3 -sS /clients/document_client.py
    environment: {PYTHONPATH: /common}
    volumes: ["./clients:/clients:ro", "../gallery/common:/common:ro"]
    x-elsewhen: {faults: false}

x-elsewhen: {ready: message}
