"""Benchmarks and studies. ``python -m benchmarks`` runs them; each is also a module of its own."""

import os

# One thread each, so that CPU times compare like with like. This must precede importing numpy.
for _name in ("OMP", "OPENBLAS", "MKL", "RAYON", "NUMBA"):
    os.environ.setdefault(f"{_name}_NUM_THREADS", "1")
