"""Puts off importing kubernetes-asyncio's 800 generated models and APIs, none of which a request needs."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

# Each of these imports all that is below it.
_PACKAGES = ("kubernetes_asyncio", "kubernetes_asyncio.client", "kubernetes_asyncio.client.models")


def defer_generated_code() -> None:
    """This changes `sys.modules`, so it is for a process of our own, and not for the library."""
    if _PACKAGES[0] not in sys.modules:
        for name in _PACKAGES:
            _defer(name)
        # ApiClient asks the package for it, which would run the package.
        import_module("kubernetes_asyncio.client.rest")


def _defer(name: str) -> None:
    """It runs once a name is missed in it. `LazyLoader` would run it at the import of any submodule."""
    spec = find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    package = sys.modules[name] = module_from_spec(spec)

    def run(attribute: str) -> object:
        del package.__getattr__
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = run
    if spec.name != _PACKAGES[0]:
        parent, _, child = name.rpartition(".")
        setattr(sys.modules[parent], child, package)
