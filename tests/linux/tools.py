"""Python's share of tools.sh: threads, asyncio, subprocesses, signals and files."""

import asyncio
import hashlib
import mmap
import shutil
import signal
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def threads() -> None:
    with ThreadPoolExecutor(4) as pool:
        digests = pool.map(lambda n: hashlib.sha256(bytes(n)).hexdigest()[:8], range(0, 9000, 1500))
        print(*digests)
    flag = threading.Event()
    threading.Timer(0.01, flag.set).start()
    while not flag.is_set():
        pass
    print("timed out:", not threading.Event().wait(0.01))


def subprocesses() -> None:
    print(len(subprocess.check_output(["cat"], input=bytes(300_000))))
    with subprocess.Popen(["sleep", "1000"], start_new_session=True) as child:
        child.terminate()
        print(child.wait())
    try:
        subprocess.run(["./missing"], check=False)
    except FileNotFoundError as error:
        print(error)


def files() -> None:
    with tempfile.TemporaryDirectory() as folder:
        original = Path(folder, "original")
        original.write_text("some text")
        with original.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:4] = b"more"
        copy = Path(folder, "copy")
        shutil.copy2(original, copy)
        print(copy.read_text(), sorted(path.name for path in Path(folder).iterdir()))


async def shout(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    writer.write((await reader.read()).upper())
    writer.close()
    await writer.wait_closed()


async def ask(port: int, text: str) -> str:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(text.encode())
    writer.write_eof()
    answer = await reader.read()
    writer.close()
    return answer.decode()


async def event_loop() -> None:
    async with await asyncio.start_server(shout, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        print(await asyncio.gather(*(ask(port, text) for text in ("one", "two", "three"))))
    child = await asyncio.create_subprocess_exec("echo", "child", stdout=subprocess.PIPE)
    print(await child.communicate())
    rang = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGALRM, rang.set)
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    print("alarm:", await rang.wait())


threads()
subprocesses()
files()
asyncio.run(event_loop())
