"""A maze game played by random moves. It tells the search only where the player stands."""

import os
import time

# S is the start, E the exit, # a wall and ~ lava.
LEVELS = (
    """
    ###########
    #S..#.....#
    #.#.#.#~#.#
    #.#...#...#
    #.~####.#~#
    #...~...#E#
    ###.#.#...#
    ###########
    """,
    """
    #############
    #S....~.....#
    ####..#.###.#
    #~....#.~.#.#
    #..####.#...#
    #.~.....#.#~#
    #...#~###..E#
    #############
    """,
    """
    ###############
    #S..~.....#...#
    #~#.#.#~#.#.~.#
    #...#.#...#.#.#
    #.#~#.#.~##.#.#
    #.....#.....~E#
    ###############
    """,
)
MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))
MOVE_SECONDS = 0.02
SDK_FILE = os.environ.get("ANTITHESIS_OUTPUT_DIR", ".") + "/sdk.jsonl"


# The lines are formatted here because importing json would cost more than most games do.
def send(name: str, fields: str) -> None:
    with open(SDK_FILE, "ab", buffering=0) as sdk:
        sdk.write(f'{{"{name}": {{{fields}}}}}\n'.encode())


def report_escape(*, hit: bool) -> None:
    send(
        "antithesis_assert",
        '"message": "nobody escapes the maze", "display_type": "Unreachable", '
        f'"condition": false, "hit": {str(hit).lower()}',
    )


def play(level: int, rows: list[str]) -> bool:
    """Returns whether the player reached the exit alive."""
    x, y = next((row.index("S"), y) for y, row in enumerate(rows) if "S" in row)
    while rows[y][x] not in "E~":
        send("position", f'"level": {level}, "x": {x}, "y": {y}')
        time.sleep(MOVE_SECONDS)
        # A generator seeded once would make the same moves in every branch of a timeline.
        dx, dy = MOVES[os.urandom(1)[0] % len(MOVES)]
        if rows[y + dy][x + dx] != "#":
            x, y = x + dx, y + dy
    return rows[y][x] == "E"


def main() -> None:
    report_escape(hit=False)
    if all(play(level, drawing.split()) for level, drawing in enumerate(LEVELS, start=1)):
        report_escape(hit=True)


if __name__ == "__main__":
    main()
