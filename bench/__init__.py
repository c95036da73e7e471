"""Benchmarks and the fault campaign. Run each as `python -m bench.<name>`."""
