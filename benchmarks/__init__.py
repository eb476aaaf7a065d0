"""The engine beside its peers, on one workload. `./run bench --help` lists the options."""
