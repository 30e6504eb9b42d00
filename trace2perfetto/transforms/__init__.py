"""Plain functions from runs to runs, and from runs to a trace."""
