"""From a mosaic to plants and canopy colour: reading, windows, tasks and the seam merge."""
