"""Pure functions of the model and its history. Importing each module here adds its checks to the catalogue."""

import importlib
import pkgutil

from shardwatch.checks.catalogue import CATALOGUE, Check, Severity

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
CATALOGUE.sort(key=lambda check: check.key)

__all__ = ["CATALOGUE", "Check", "Severity"]
