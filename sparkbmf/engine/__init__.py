"""Where the work runs: one interface, in process and on Spark."""
