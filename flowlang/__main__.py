"""The process around the `flow` command. Most of a short run is Python's own starting and ending."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def main() -> None:
    code: object = None

    @atexit.register  # first, so that it runs last
    def leave_without_freeing_each_object() -> None:
        if isinstance(code, int):
            with suppress(OSError):
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
                os._exit(code)

    gc.set_threshold(200_000)  # loading makes many objects and little garbage
    try:
        from flowlang import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit(130)
    except SystemExit as end:
        code = end.code
        raise


if __name__ == "__main__":
    main()
