# Kills the server between saving a deposit and answering it.
x-elsewhen:
  faults:
    kill: {nodes: server, on: after-fsync, for: 100ms..1s}
