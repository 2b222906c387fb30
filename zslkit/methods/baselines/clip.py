"""The plain vision-language model: a row goes to the class whose text has the highest cosine.

Radford et al., "Learning Transferable Visual Models From Natural Language Supervision", ICML 2021.
It runs on any shared space, such as SigLIP's. The scale changes its probabilities alone.
"""

from dataclasses import replace

from zslkit.methods.shared_space import SharedSpace


class CLIP(SharedSpace):
    """The cosine between a row and a class's text, in a shared space (Radford et al., 2021)."""

    traits = replace(SharedSpace.traits, uses_unlabeled=False)
