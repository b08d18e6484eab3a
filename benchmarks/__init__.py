"""CPU time and memory of every metric, reader and command: `python -m benchmarks --help`."""
