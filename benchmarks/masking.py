"""Measure the CPU time that masking takes: `python benchmarks/masking.py`."""

import argparse
import inspect
import secrets
import time

from pytest_error_triage.text.masking import Masker

CODE = inspect.getsource(argparse)
LOG = "2026-01-01 INFO shop.orders processed order 12345 for customer 77 in 12 ms\n"
NEAR_MISSES = "DEBUG GET http://localhost/a?key=1 token=None auth postgres password checked...\n"
TEXTS = {
    "10 MB of log": [LOG * (10_000_000 // len(LOG))],
    "10 MB with near misses on every line": [NEAR_MISSES * (10_000_000 // len(NEAR_MISSES))],
    "5,000 tracebacks of 1,500 characters": [CODE[n * 10 : n * 10 + 1500] for n in range(5000)],
}

if __name__ == "__main__":
    ten = {f"SERVICE{n}_TOKEN": secrets.token_urlsafe(24) for n in range(10)}
    for environment in ({}, ten | {"POSTGRES_PASSWORD": "postgres"}):
        mask = Masker(environment)
        for name, texts in TEXTS.items():
            start = time.process_time()
            for text in texts:
                mask(text)
            print(f"{time.process_time() - start:5.2f} s  {name}, {len(environment)} secrets")
