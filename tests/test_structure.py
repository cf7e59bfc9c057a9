"""The layering of the package, checked on its source."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["utils", "datasets", "models", "inference", "analyses"]
FAMILIES = ["choice", "magnitudes", "concepts"]


def get_module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["cogfit", *(part for part in parts if part not in ("api", "__init__"))])


PATHS = {
    get_module_name(path): path
    for directory in [*LAYERS, "api"]
    for path in (ROOT / directory).rglob("*.py")
}
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in PATHS.items()}


def list_imported_names(module):
    """The dotted name of everything that `module` imports, in functions too."""
    names = []
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import."
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def list_imported_modules(module):
    names = [name for name in list_imported_names(module) if name.startswith("cogfit")]
    return {name if name in PATHS else name.rpartition(".")[0] for name in names}


def list_modules(package):
    modules = [name for name in PATHS if f"{name}.".startswith(f"{package}.")]
    assert modules
    return modules


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_lower_layers(layer):
    allowed = tuple(f"cogfit.{name}" for name in LAYERS[: LAYERS.index(layer) + 1])
    for module in list_modules(f"cogfit.{layer}"):
        for imported in list_imported_modules(module):
            assert imported.startswith(allowed), f"{module} imports {imported}."


def test_imports_have_no_cycle():
    graph = {module: list_imported_modules(module) - {module} for module in PATHS}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(PATHS)


def test_inference_imports_no_family():
    families = tuple(f"cogfit.models.{family}" for family in FAMILIES)
    for module in list_modules("cogfit.inference"):
        assert not [name for name in list_imported_modules(module) if name.startswith(families)]


def test_no_registry_imports_by_string():
    # The top-level package is lazy, and hashing follows the imports of the code that it hashes.
    modules = {name for name in PATHS if "importlib.import_module" in list_imported_names(name)}
    assert modules <= {"cogfit", "cogfit.utils.cache.hashing"}


def test_library_internals_are_confined_to_adapters():
    internals = re.compile(
        r"(numba\.(core|extending|np)|llvmlite|nutpie|ctypes|pytensor\.(link|compile))\b|\w.*\._[^_]"
    )
    adapters = ("cogfit.models.kernel", "cogfit.models.nuts")
    violations = [
        (module, name)
        for module in PATHS
        for name in list_imported_names(module)
        if not name.startswith("cogfit") and internals.match(name)
        if not module.startswith(adapters)
    ]
    assert violations == []


def test_no_module_only_forwards_names():
    public_packages = {"cogfit", "cogfit.models", "cogfit.datasets"}
    for module, tree in TREES.items():
        statements = tree.body[1:]
        has_only_imports = all(isinstance(node, ast.Import | ast.ImportFrom) for node in statements)
        assert not (statements and has_only_imports) or module in public_packages, module


def test_help_imports_no_numerical_library():
    code = "import sys, cogfit.cli.commands; print({'numpy', 'pandas', 'pymc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
