"""The Python API: one short function for each command, which joins the other packages."""
