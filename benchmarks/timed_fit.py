"""Time one fit to a saved table, and print the result as JSON.

It is run as a script, and uses public names alone, so that it also runs on an earlier release.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from pydoc import locate
from typing import Any

import numpy as np
import psutil


def peak_bytes() -> int:
    if psutil.LINUX:  # where `getrusage` would count the parent's peak too
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)


def measure(target: str, arguments: dict[str, Any], path: str) -> dict[str, float]:
    """The file holds `train`, and either its `labels` or some `test` rows."""
    from sklearn.metrics import adjusted_rand_score

    make: Any = locate(target)
    model, saved = make(**arguments), dict(np.load(path))
    started = time.perf_counter()
    answer = (model.fit_predict if "labels" in saved else model.fit)(saved["train"])
    found = {"seconds": time.perf_counter() - started, "peak_gb": peak_bytes() / 1e9}
    if "labels" in saved:
        return found | {"ari": adjusted_rand_score(saved["labels"], answer)}
    return found | {"test_nll": -model.score(saved["test"])}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
