"""GeoPackage, QGIS styles, map, report and prescriptions."""
