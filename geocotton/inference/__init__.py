"""Model files, the runtimes that execute them, and the wrappers that read their output."""
