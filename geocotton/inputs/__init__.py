"""The files that users bring: polygons, tables of points, and tables of actions."""
