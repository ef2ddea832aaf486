"""Benchmarks and studies. Run each as a module, such as ``python -m benchmarks.lag_models``."""

import os

# One thread each, so that CPU times compare like with like. This must precede importing numpy.
for _name in ("OMP", "OPENBLAS", "MKL", "RAYON", "NUMBA"):
    os.environ.setdefault(f"{_name}_NUM_THREADS", "1")
