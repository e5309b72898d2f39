"""Compiling against the Tracy-compatible headers."""
from .builder import ROOT

COMPAT = ROOT / "include" / "memprof" / "compat"
STRICT = (f"-I{COMPAT}", "-O0", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror")
ENABLED = (*STRICT, "-DTRACY_ENABLE")
ZONES_WITH_SOURCE = """zones JOIN (SELECT id AS place_id, function, file, line FROM zone_places)
                       USING (place_id)"""
