"""What every stage speaks of: summaries, timelines, runs, units and diagnostics. No I/O, no profiler, no viewer."""
