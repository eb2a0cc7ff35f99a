"""The cases, with a module for each family."""

from importlib import import_module

from benchmarks.harness import Case

_NAMES = "headlines mappings formats steps databases brokers network opendcs scada mail baltrad radar engine verbs"
FAMILIES: dict[str, list[Case]] = {name: import_module(f"{__name__}.{name}").CASES for name in _NAMES.split()}
