"""Map a mosaic, with progress, and list its hotspots. A simulated one stands in for yours."""

import geocotton
from geocotton.progress import listening
from geocotton.simulate import FieldSpec, Focus, simulate_field

mosaic = simulate_field(FieldSpec(16, 12, foci=(Focus(6, 6, 3, "leaf_reddening"),))).write("field.tif")

with listening(lambda step, done, total: print(f"{step}: {done} of {total}")):
    result = geocotton.run(mosaic, "north", cell_size=2)

print(result.hotspots[["number", "condition", "evidence", "incidence", "area_m2"]])
