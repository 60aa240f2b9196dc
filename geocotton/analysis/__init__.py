"""Cells, hotspots, evidence, scouting, zones and change. Tables in, tables out, and no files."""
