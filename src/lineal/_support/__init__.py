"""Plumbing for every stage: threads, arrays that may not fit in memory, files and text."""
