"""The checks that begin and end a timeline. The argument names one."""

import sys
from pathlib import Path

from antithesis.assertions import always, reachable, unreachable
from ledger import ask

total = int(ask("total"))
match sys.argv[1]:
    case "greet":
        always(total == 0, "the ledger starts empty", {"total": total})
    case "serve":
        reachable("the ledger serves once the faults have stopped", {})
    case "compare":
        written = sum(int(word) for word in Path("/data/journal").read_text().split()[3::4])
        always(total <= written, "the journal covers the total", {"total": total})
    case other:
        unreachable("a command names an unknown check", {"name": other})
