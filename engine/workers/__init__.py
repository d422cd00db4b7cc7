"""Episodes in other processes. The coordinator keeps the log, the budget and the limiter; workers do the rest."""
