"""Rules that make the primitives work under vmap, torch.compile, export and DTensor."""

from types import ModuleType

import wrapt

from torchext.integration import batching, tracing
from torchext.integration.tracing import decompositions

__all__ = ["decompositions"]


def _register_sharding(_: ModuleType) -> None:
    from torchext.integration import sharding

    sharding.register()


batching.register()
tracing.register()
# DTensor is slow to import, so its rules wait until the program has imported it.
wrapt.register_post_import_hook(_register_sharding, "torch.distributed.tensor")
