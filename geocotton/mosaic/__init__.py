"""From flight photos to a mosaic: tags, the flight check, the built-in stitcher and NodeODM."""
