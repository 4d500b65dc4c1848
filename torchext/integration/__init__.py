"""Rules that make the primitives work under vmap, torch.compile, export and DTensor."""

from torchext.integration import batching, tracing
from torchext.integration.tracing import decompositions

__all__ = ["decompositions"]

batching.register()
tracing.register()
