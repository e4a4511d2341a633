"""Test processes run side by side, so BLAS threads would only get in each other's way."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
