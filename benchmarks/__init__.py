"""Speed and memory of torchext beside other libraries. Start with `python -m benchmarks --help`."""
