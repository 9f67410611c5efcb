"""Tests run in one process for each core, where BLAS and OpenMP threads would only compete."""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")
