"""The jobs of `suite_hmm.py`, done by the same program with either import."""

import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import suite_hmm

Job = tuple[Callable[[], Any], Callable[[Any], Any]]


def hmm_job(package: str, **inputs: Any) -> Job:
    module = import_module(f"{package}.hmm")

    def with_module(function: Callable[..., Any], **arguments: Any) -> Any:
        usual, suite_hmm.hmm = suite_hmm.hmm, module
        try:
            return function(**arguments)
        finally:
            suite_hmm.hmm = usual

    run, answer = with_module(suite_hmm.hmmlearn_job, **inputs)
    # Only a fit makes its model while it is timed.
    return (lambda: with_module(run)) if inputs["job"] == "em" else run, answer


def start(package: str) -> Job:
    """A new interpreter that imports the classes."""
    command = [sys.executable, "-c", f"import {package}.hmm"]
    return lambda: subprocess.run(command).returncode, float
