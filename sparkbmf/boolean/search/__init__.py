"""Our own method, and the default: local search on a bounded sample, refined on all blocks."""
