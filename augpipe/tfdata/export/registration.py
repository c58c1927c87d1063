"""Registering our layer with Keras, without importing Keras.

Keras loads only the classes that are registered with it, and a program may import it before or
after augpipe. So every later import checks whether Keras's registry exists yet.
"""

import sys

LAYER_NAME = "augpipe>Preprocessing"
_REGISTRY = "keras.src.saving.object_registration"


class _StandIn:
    """Imports the real layer when a file holds one."""

    @classmethod
    def from_config(cls, config: dict[str, object]) -> object:
        from augpipe.tfdata.export.layer import Preprocessing

        return Preprocessing.from_config(config)


class _Watcher:
    """An entry of `sys.meta_path` that never finds a module, and so changes no import."""

    done = False

    def find_spec(self, *request: object, **options: object) -> None:
        registry = None if self.done else sys.modules.get(_REGISTRY)
        if custom_objects := getattr(registry, "get_custom_objects", None):
            custom_objects().setdefault(LAYER_NAME, _StandIn)
            self.done = True


def register_layer() -> None:
    watcher = _Watcher()
    watcher.find_spec()
    if not watcher.done:
        sys.meta_path.insert(0, watcher)
