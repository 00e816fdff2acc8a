"""Times Python peers for the `compare` binary: a JSON request per line in, a reply per line out.

A request names a function in `suite_NAME.py`. That function takes the cell's inputs as keyword
arguments, does all that is not to be timed, and returns `(run, answer)`. `run()` is timed, and
`answer(run())` gives the numbers that must agree with bda's.
"""

import importlib
import json
import os
import sys
import time
import traceback

import numpy as np


def best_time(run, patience):
    """The shortest of a few runs, and the last result. `timing.rs` has the same rule."""
    times = []
    while True:
        result = None  # The previous result is freed outside the timed stretch.
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        warm = sum(times[1:])
        enough = len(times) > patience["warm_runs"] and warm >= patience["least"]
        if enough or warm >= patience["most"] or times[0] >= patience["once"]:
            return min(times), result


def load(array):
    """Reads an array that was written column by column, into NumPy's usual order."""
    values = np.fromfile(array["path"], dtype=np.float64)
    return np.ascontiguousarray(values.reshape(array["shape"], order="F"))


def reply(request):
    prepare = getattr(importlib.import_module(request["module"]), request["function"])
    arrays = {name: load(array) for name, array in request["arrays"].items()}
    run, answer = prepare(**arrays, **request["values"])
    seconds, result = best_time(run, request["patience"])
    np.asarray(answer(result), dtype=np.float64).ravel().tofile(request["answer_path"])
    return {"Ok": seconds}


def main():
    # Whatever a library prints goes to standard error, and not among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            outcome = reply(json.loads(line))
        except Exception:
            outcome = {"Err": traceback.format_exc()}
        print(json.dumps(outcome), file=replies, flush=True)


if __name__ == "__main__":
    main()
