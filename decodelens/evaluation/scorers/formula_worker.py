"""The process behind formulas.py: for each line of two formulas, a line of "true" or "false"."""

import faulthandler
import json
import sys
from contextlib import suppress

MOST_BYTES = 2 * 2**30


def main() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # It is lower already.
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    try:
        from math_verify import LatexExtractionConfig, parse, verify
    except Exception as error:
        print(ascii(error), flush=True)
        return

    def read(formula: str) -> object:
        # As LaTeX only: the library's reader of plain expressions passes them to `eval`.
        return parse(f"${formula}$", [LatexExtractionConfig()], parsing_timeout=None)

    verify(read("x/2"), read("0.5x"), timeout_seconds=None)  # The first one loads the grammar.
    print("ready", flush=True)
    for line in sys.stdin:
        said, wanted, seconds = json.loads(line)
        # Ends the process from a thread that needs no interpreter lock.
        faulthandler.dump_traceback_later(seconds, exit=True)
        equal = verify(read(wanted), read(said), timeout_seconds=None)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(bool(equal)), flush=True)


if __name__ == "__main__":
    main()
