"""The benchmarks. `bench/run` runs them; frame.py says how to add one."""
