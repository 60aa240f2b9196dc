"""Data sets, losses, loops, metrics and export. Needs the ``train`` extra."""
