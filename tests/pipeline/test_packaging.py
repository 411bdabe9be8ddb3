"""Everything that names the version or the dependencies agrees with the package."""

import re
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from pipeline.launch import ROOT

from scdemultiplex import __version__

MODULES = sorted(path.parent for path in ROOT.glob("modules/**/main.nf"))
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDED = {need.name: need.specifier for need in map(Requirement, PROJECT["dependencies"])}
PYPI_NAMES = {"python-isal": "isal", "python-zlib-ng": "zlib-ng"}


def test_every_module_has_this_versions_image_and_the_one_environment():
    assert [module.name for module in MODULES] == ["sheet", "combine", "countalleles", "run", "split"]
    for module in MODULES:
        script = (module / "main.nf").read_text()
        assert f'container "scdemultiplex.invalid/scdemultiplex:{__version__}"' in script
        assert 'conda "${moduleDir}/environment.yml"' in script
        assert (module / "environment.yml").samefile(ROOT / "containers/environment.yml")


@pytest.mark.parametrize("name", ["nextflow.config", "CITATION.cff", "containers/recipe/meta.yaml"])
def test_the_version_is_the_packages(name):
    assert re.search(r"(?<![\w-])version *[=:] \W?([\d.]+)", (ROOT / name).read_text())[1] == __version__


def test_the_environment_pins_a_fitting_version_of_each_dependency():
    *conda, pip = yaml.safe_load((ROOT / "containers/environment.yml").read_text())["dependencies"]
    pairs = (re.split("=+", pin.removeprefix("conda-forge::")) for pin in conda + pip["pip"])
    pins = {PYPI_NAMES.get(name, name): version for name, version in pairs if name not in ("python", "pip")}
    assert pins.keys() == NEEDED.keys()
    assert [name for name, version in pins.items() if version not in NEEDED[name]] == []


def test_the_recipe_needs_what_the_package_needs():
    section = re.search(r"(?s)\n  run:\n(.*?)\n\n", (ROOT / "containers/recipe/meta.yaml").read_text())[1]
    listed = {PYPI_NAMES.get(name, name): least for name, least in re.findall(r"- (\S+) (\S+)", section)}
    assert listed == {"python": PROJECT["requires-python"]} | NEEDED


@pytest.mark.parametrize("module", MODULES[1:], ids=lambda module: module.name)
def test_meta_yml_describes_every_input_and_output(module):
    script, meta = (module / "main.nf").read_text(), yaml.safe_load((module / "meta.yml").read_text())
    assert [next(iter(item)) for item in meta["input"][0]] == ["meta", *re.findall(r"path\((\w+),", script)]
    assert list(meta["output"]) == re.findall(r"emit: (\w+)", script)
