"""Trace to bytes. No writer knows where the data came from."""
