import os


def K(name, value):
    return float(os.environ.get("K_" + name, value))
