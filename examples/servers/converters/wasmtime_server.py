"""Has a new WebAssembly instance mask each document, and another unmask it."""

from importlib import import_module

import documents

# The linters run without this package.
wasmtime = import_module("wasmtime")

PAGE = 65536
engine = wasmtime.Engine()
# The loop has no end. It runs into the guard page, and wasmtime turns that signal into a trap.
module = wasmtime.Module(
    engine,
    """
    (module
      (memory (export "memory") 1)
      (data (i32.const 0) "*")
      (func (export "mask") (param $at i32)
        (loop $next
          (i32.store8 (local.get $at)
            (i32.xor (i32.load8_u (local.get $at)) (i32.load8_u (i32.const 0))))
          (local.set $at (i32.add (local.get $at) (i32.const 1)))
          (br $next))))
    """,
)


def mask(text: bytes) -> bytes:
    store = wasmtime.Store(engine)
    exports = wasmtime.Instance(store, module, []).exports(store)
    start = PAGE - len(text)
    exports["memory"].write(store, text, start)
    try:
        exports["mask"](store, start)
    except wasmtime.Trap as trap:
        if trap.trap_code != wasmtime.TrapCode.MEMORY_OUT_OF_BOUNDS:
            raise
    return bytes(exports["memory"].read(store, start, PAGE))


documents.serve(mask, mask)
