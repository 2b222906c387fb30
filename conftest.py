"""nbval tests our notebooks as it does those of a project from `zslkit init`."""

from template.conftest import pytest_collection_modifyitems  # noqa: F401
