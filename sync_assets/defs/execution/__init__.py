"""The executors and loggers, which only a code location of our own sets."""
