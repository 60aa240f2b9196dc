"""Real QGIS, headless: /usr/bin/python3 tests/check_in_qgis.py RESULT GEOCOTTON PICTURE.png

RESULT is a folder from `geocotton demo`, and GEOCOTTON the installed program. It needs QGIS's own Python.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"
from qgis import core
from qgis.PyQt.QtCore import QSize

source, program, picture = sys.argv[1:]
scratch = Path(tempfile.mkdtemp())
application = core.QgsApplication([], True, str(scratch / "profile"))
application.initQgis()
moved = shutil.copytree(source, scratch / "moved поле")

sys.path.insert(0, str(Path(__file__).parents[1] / "qgis_plugin"))
plugin = __import__("geocotton_qgis").classFactory(None)
plugin.initProcessing()


def process(name, feedback, **parameters):
    algorithm = core.QgsApplication.processingRegistry().createAlgorithmById(f"geocotton:{name}")
    return algorithm.run({"program": program, **parameters}, core.QgsProcessingContext(), feedback)


project = core.QgsProject.instance()
assert project.read(str(moved / "field.qgs"))
layers = project.layerTreeRoot().layerOrder()
assert len(layers) == 13
assert all(layer.isValid() and layer.crs().isValid() and str(moved) in layer.source() for layer in layers)
for layer in layers[:-1]:
    dropped_in = core.QgsVectorLayer(layer.source(), layer.name())
    for own in (layer, dropped_in):
        assert own.renderer().type() == "RuleRenderer", own.name()
        assert own.labelsEnabled() == (own.name() in ("hotspots", "scouting_points", "fields")), own.name()
        for column in {
            "scouting_points": ["observed"],
            "observations": ["observed"],
            "labels": ["condition"],
            "overrides": ["action", "condition"],
        }.get(own.name(), []):
            form = own.editorWidgetSetup(own.fields().indexOf(column))
            assert form.type() == "ValueMap" and len(form.config()["map"]) >= 2, own.name()

# A scout fills in a point, and the plugin runs while QGIS still has the file open.
points = project.mapLayersByName("scouting_points")[0]
points.startEditing()
points.changeAttributeValue(
    next(points.getFeatures("hotspot = 1")).id(), points.fields().indexOf("observed"), "aphids"
)
assert points.commitChanges()
feedback = core.QgsProcessingFeedback()
assert process("verify", feedback, FOLDER=str(moved))[1], feedback.textLog()
assert "Aphids" in feedback.textLog()
assert process(
    "spray",
    feedback,
    FOLDER=str(moved),
    condition="aphids",
    rate="100",
    display="deere",
    output=str(scratch / "usb"),
)[1], feedback.textLog()
assert list((scratch / "usb/Rx").glob("*.shp"))
assert not process(
    "spray", feedback, FOLDER=str(moved), condition="aphids", rate="0", output=str(scratch / "usb")
)[1]
assert "greater than 0" in feedback.textLog()

seen = []
feedback.progressChanged.connect(seen.append)
assert process("run", feedback, MOSAIC=str(moved / "mosaic.tif"), output=str(scratch / "again"))[1], (
    feedback.textLog()
)
assert 100 in seen
cancelling = core.QgsProcessingFeedback()
cancelling.progressChanged.connect(cancelling.cancel)
process("run", cancelling, FLIGHT=str(moved / "photos"), output=str(scratch / "cancelled"))
assert not (scratch / "cancelled/field.gpkg").exists()

assert project.read(str(moved / "field.qgs"))
view = core.QgsMapSettings()
view.setLayers(project.layerTreeRoot().checkedLayers())
view.setDestinationCrs(project.crs())
view.setExtent(project.viewSettings().defaultViewExtent().buffered(2))
view.setOutputSize(QSize(1100, 850))
job = core.QgsMapRendererSequentialJob(view)
job.start()
job.waitForFinished()
job.renderedImage().save(picture)
drawn = {label.labelText for label in job.takeLabelingResults().labelsWithinRect(view.extent())}
assert {"1. aphids", "1", "Simulated field"} <= drawn, drawn
print(f"QGIS {core.Qgis.QGIS_VERSION}: all checks passed", flush=True)
os._exit(0)  # QGIS crashes while Python frees its objects
