"""An exhaustive search of the pure core, judged by a model of the outside world."""
