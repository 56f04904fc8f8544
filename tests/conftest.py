import os

# As the command line does: on a busy machine, OpenMP's long busy waits would slow the tests down.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
os.environ.setdefault("PAPERTAG_DEVICE", "cpu")
