"""A QGIS plugin that calls the installed geocotton command. It runs in QGIS's own Python."""


def classFactory(iface: object) -> object:
    from .provider import Plugin

    return Plugin()
