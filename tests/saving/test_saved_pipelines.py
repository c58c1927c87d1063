"""Pipelines saved by earlier releases must always load. Never edit or regenerate a fixture."""

import json
from pathlib import Path

import pytest

import augpipe as ap
from tests.cases import case

FIXTURES = sorted(Path(__file__).with_name("saved").glob("*.json"))


def holds(new, old):
    """Whether everything saved in `old` is in `new`, which may have gained arguments."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
def test_it_loads_whole_and_each_transform_runs(path):
    pipeline = ap.from_json(path.read_bytes())
    assert holds(
        json.loads(pipeline.to_json())["pipeline"], json.loads(path.read_bytes())["pipeline"]
    )
    for transform in pipeline.transforms:
        aug, sample = case(transform)
        assert aug(sample, seed=0).keys() == sample.keys()
