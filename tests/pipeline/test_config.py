"""What the configuration resolves to. No run starts with a cluster's or a cloud's profile."""

import json
import re
from functools import cache

import pytest
from pipeline.launch import ROOT, nextflow

from scdemultiplex.core.settings import Export, Method, Refine

SCHEMA = json.loads((ROOT / "nextflow_schema.json").read_bytes())
RULES = {name: rule for group in SCHEMA["$defs"].values() for name, rule in group["properties"].items()}
# Each launch takes seconds, so each resolves one way of running tasks and one place.
PROFILES = {
    "conda": {"conda.enabled": "true", "env.PYTHONPATH": f"'{ROOT}/src'"},
    "docker,awsbatch": {
        "docker.enabled": "true",
        "docker.runOptions": "'-u $(id -u):$(id -g)'",
        "process.executor": "'awsbatch'",
    },
    "podman,googlebatch": {"podman.enabled": "true", "process.executor": "'google-batch'"},
    "apptainer,slurm": {"apptainer.enabled": "true", "process.executor": "'slurm'"},
    "singularity,azurebatch": {
        "singularity.enabled": "true",
        "singularity.libraryDir": f"'{ROOT}/containers'",
        "process.executor": "'azurebatch'",
        "azure.batch.autoPoolMode": "true",
        "azure.batch.deletePoolsOnCompletion": "true",
        "azure.batch.pools.auto.autoScale": "true",
    },
}


@pytest.fixture(scope="module")
def resolve(tmp_path_factory):
    @cache
    def resolve(profile):
        folder, no_cloud_plugins = tmp_path_factory.mktemp("config"), {"NXF_PLUGINS_DEFAULT": "false"}
        output = nextflow(folder, "config", ROOT, "-flat", "-profile", profile, env=no_cloud_plugins).output
        return dict(re.findall(r"^(\S+) = (.*)$", output, re.MULTILINE))

    return resolve


@pytest.mark.parametrize("profile", PROFILES)
def test_profile_resolves(resolve, profile):
    assert resolve(profile).items() >= PROFILES[profile].items()


def test_schema_and_config_have_the_same_parameters(resolve):
    settings = resolve("conda")
    defaults = {key.removeprefix("params."): value for key, value in settings.items() if "params." in key}
    assert defaults.keys() == RULES.keys()
    assert {name: value for name, value in defaults.items() if value not in ("null", "false")} == {
        name: repr(rule["default"]) for name, rule in RULES.items() if "default" in rule
    }


def test_schema_offers_the_commands_choices():
    assert RULES["method"]["enum"] == list(Method)
    assert RULES["refine"]["enum"] == list(Refine)
    assert re.fullmatch(RULES["export"]["pattern"], ",".join(Export))


def test_help_lists_every_parameter_and_writes_no_result(tmp_path):
    run = nextflow(tmp_path, "run", ROOT, "--help")
    assert re.findall(r"^  --(\w+)", run.output, re.MULTILINE) == list(RULES)
    assert not run.results.exists()
