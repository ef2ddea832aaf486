import os


def K(name: str, value: float) -> float:
    return float(os.environ.get("K_" + name, value))
