"""Reading a pipeline that albumentations saved."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

from augpipe.core.limits import limits
from augpipe.engine.transform import Reframing, Transform
from augpipe.migrate import geometry, pixels  # noqa: F401  They fill MAPPERS.
from augpipe.migrate.defaults import ALWAYS_RUN, TWO_DEFAULTS
from augpipe.migrate.fields import targets_of
from augpipe.migrate.saved import MAPPERS, WHITES, Findings, Saved, Unmappable
from augpipe.saving.json_format import without_repeats
from augpipe.saving.yaml_format import read_yaml
from augpipe.transforms.color.channels import OnChannels
from augpipe.transforms.containers import Compose, OneOf, SomeOf

_Entry: TypeAlias = Mapping[str, Any]
"""One transform of a config: its name and its arguments."""
_NAME = "__class_fullname__"
_COMPOSES = ("Compose", "ReplayCompose")
_CHAINS = (*_COMPOSES, "Sequential", "SelectiveChannelTransform")
_CONTAINERS = (*_CHAINS, "OneOf", "OneOrOther", "SomeOf", "RandomOrder")
_SAMPLE_SETTINGS = ("bbox_params", "keypoint_params", "additional_targets")
# What a value of the wrong type or length raises inside a mapping.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def from_albumentations(
    config: Mapping[str, object] | str | os.PathLike[str],
    *,
    mask: bool | None = None,
    targets: Mapping[str, object] | None = None,
    substitutes: Mapping[str, Transform | None] | None = None,
    dtype: Literal["uint8", "uint16", "float32"] | None = None,
    seed: int | None = None,
) -> Compose:
    """Convert a saved albumentations 2.0 pipeline to a `Compose`.

    Arguments that are left out get the defaults of albumentations 2.0.8. What cannot be converted
    raises ValueError, naming the transform and the argument.

    Args:
        config: The dict from `A.to_dict`, or the path of a JSON or YAML file.
        mask: Whether samples have a "mask", which a config does not record.
        targets: Targets by key, which add to the config's or override them.
        substitutes: For a transform's name, the transform to apply in its place with the saved `p`,
            or None to leave it out.
        dtype: The images' dtype, where the config's numbers depend on it.
        seed: The `seed` of the `Compose`. None uses the config's, but `A.save` does not write one.
    """
    if not isinstance(config, Mapping | str | os.PathLike):
        raise TypeError(
            f"from_albumentations takes a dict or a path, got {type(config).__name__}. "
            "Pass A.to_dict(pipeline)."
        )
    if dtype not in (None, *WHITES):
        raise ValueError(f"from_albumentations: dtype must be in {list(WHITES)}, got {dtype!r}.")
    for name, substitute in (substitutes or {}).items():
        if not isinstance(substitute, Transform | None):
            raise TypeError(
                f"from_albumentations: substitutes[{name!r}] must be an augpipe transform or "
                f"None, got {substitute!r}."
            )
    try:
        root = _root(config if isinstance(config, Mapping) else _read(Path(config)))
        annotated = bool(root.get("bbox_params") or root.get("keypoint_params"))
        findings = Findings(dtype, mask is not False, annotated, WHITES[dtype or "uint8"])
        chain = _Reader(root, findings, substitutes or {}).transform(root)
        settings = Saved(_name_of(root), root, findings)
        pipeline = Compose(
            chain.sub_transforms(),
            targets_of(settings, mask, targets or {}),
            p=chain.p,
            seed=settings.get("seed") if seed is None else seed,
        )
    except _MALFORMED as error:
        raise ValueError(f"from_albumentations: {error}") from None
    except RecursionError:
        raise ValueError("from_albumentations: the config is nested too deeply.") from None
    return pipeline


def _read(path: Path) -> object:
    limits.check("json_bytes", path.stat().st_size, f"the size of {path}")
    if path.suffix.lower() in (".yaml", ".yml"):
        return read_yaml(path.read_bytes())
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not JSON ({error}). If it is YAML, name it .yaml.") from None


def _root(document: object) -> _Entry:
    if isinstance(document, Mapping) and _NAME in document:
        document = {"transform": document}
    if not isinstance(document, Mapping) or "transform" not in document:
        raise ValueError('this is not what A.to_dict or A.save gives: it lacks "transform".')
    version = document.get("__version__")
    if version is not None and str(version).split(".")[:2] != ["2", "0"]:
        raise ValueError(
            f"the config is of version {version!r}, whose arguments mean other things. Build the "
            "pipeline in albumentations 2.0.8 and save it again, or if it was typed for 2.0, "
            "correct its __version__."
        )
    root = document["transform"]
    if _name_of(root) in _COMPOSES:
        return root
    return {_NAME: "Compose", "p": 1, "transforms": [root]}


def _name_of(node: object) -> str:
    if not isinstance(node, Mapping) or not isinstance(node.get(_NAME), str):
        raise Unmappable(f"expected a transform with a {_NAME}, got {str(node)[:200]}.")
    name = node[_NAME]
    return name.rpartition(".")[2] if name.startswith("albumentations.") else name


def _probability(node: _Entry) -> float:
    """The `p` of an entry."""
    name = _name_of(node)
    if "p" in node:
        return node["p"]
    if name in TWO_DEFAULTS:
        raise Unmappable(
            f"{name} has no p, which A.load reads as 0.5 and A.{name}() as 1. Add p to its entry."
        )
    return 1 if name in ALWAYS_RUN else 0.5


@dataclasses.dataclass
class _Reader:
    root: _Entry
    findings: Findings
    substitutes: Mapping[str, Transform | None]

    def transform(self, node: _Entry, forced: bool = False) -> Transform:
        """`forced` is for the choices of a `OneOf`, which run whatever their `p` is."""
        name = _name_of(node)
        try:
            saved, p = Saved(name, node, self.findings), _probability(node)
            saved.idle(_NAME, "p")
            # albumentations 2.0 ignores what used to override `p`.
            if saved.get("always_apply") and p != 1:
                saved.refuse("always_apply", "albumentations 2.0.8 ignores it. Write p=1 instead")
            if name in self.substitutes:
                substitute = self.substitutes[name]
                if name == "Lambda" and "p" not in node and (substitute or forced):
                    raise Unmappable(f'{name} was saved without its p. Add "p" to its entry.')
                return Compose([substitute] if substitute else [], p=1 if forced else p)
            if name in _CONTAINERS:
                result = self._container(saved)
            elif name in MAPPERS:
                result = MAPPERS[name](saved)
                if any(each.needs_range for each in result.walk_tree()):
                    self.findings.recolored_by = self.findings.recolored_by or name
                if any(
                    each.geometric and not isinstance(each, Reframing)
                    for each in result.walk_tree()
                ):
                    self.findings.rotated_by = self.findings.rotated_by or name
            else:
                raise Unmappable(
                    f"{name} has no exact equivalent in augpipe. Choose what takes its place with "
                    f"substitutes={{{name!r}: ...}}, or None to leave it out. The migration "
                    "tables in the docs give the nearest transform."
                )
            saved.finish()
            if saved.repeats and self.findings.annotated:
                saved.refuse(
                    "border_mode",
                    "the repeated objects would have no boxes or keypoints. Write border_mode=0 "
                    "for a constant border, or 1 to replicate the edge",
                )
            if name == "OneOrOther":
                return result
            # These two apply their p even when a OneOf has chosen them.
            forced &= name not in ("SomeOf", "RandomOrder")
            return dataclasses.replace(result, p=1 if forced else p)
        except Unmappable:
            raise
        except _MALFORMED as error:
            shown = (f"{k}={v!r}" for k, v in node.items() if k not in (_NAME, "transforms"))
            raise Unmappable(f"{name}({', '.join(shown)}) cannot be mapped: {error}") from None

    def _container(self, saved: Saved) -> Transform:
        name, nodes = saved.name, saved["transforms"]
        if name in _CHAINS:
            children = [self.transform(node) for node in nodes]
            if name == "SelectiveChannelTransform":
                return OnChannels(children, saved["channels"])
            if name in _COMPOSES:
                self._check_settings(saved)
            return Compose(children)
        if not nodes:
            return Compose([])
        forced, children = name in ("OneOf", "OneOrOther"), []
        before = self.findings.white, self.findings.converted
        for node in nodes:
            self.findings.white, self.findings.converted = before
            children.append(self.transform(node, forced))
        if name == "OneOf":
            weights = list(map(_probability, nodes))
            return OneOf(children, weights if len(set(weights)) > 1 else None)
        if name == "OneOrOther":
            p = saved.get("p", 0.5)
            return OneOf([children[0], children[-1]], [p, 1 - p])
        return SomeOf(children, saved["n"], shuffle=name == "RandomOrder", replace=saved["replace"])

    def _check_settings(self, compose: Saved) -> None:
        compose.idle("is_check_shapes", "save_key", "strict", "save_applied_params")
        if compose.get("mask_interpolation") not in (None, 0, 6) and self.findings.masks:
            compose.refuse("mask_interpolation", "masks always use nearest. Pass mask=False")
        root = Saved("Compose", self.root, self.findings)
        for setting in (*_SAMPLE_SETTINGS, "seed"):
            if compose.get(setting) not in (None, {}, root.get(setting)):
                compose.refuse(setting, "a nested Compose cannot differ from the outermost one")
