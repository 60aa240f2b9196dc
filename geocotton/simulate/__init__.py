"""Cotton fields and flights with known truth."""

from geocotton.simulate.field import Field, random_spec, simulate_field
from geocotton.simulate.flight import FlightSpec, fly
from geocotton.simulate.layout import FieldSpec, Focus
from geocotton.simulate.materials import Materials

__all__ = ["Field", "FieldSpec", "FlightSpec", "Focus", "Materials", "fly", "random_spec", "simulate_field"]
