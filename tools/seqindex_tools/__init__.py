"""The command line, reports and evaluation, built on the public API alone."""
