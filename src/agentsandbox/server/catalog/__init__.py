"""The pipelines that a server offers: kept in the store, with revisions, under a trust policy."""

from agentsandbox.server.catalog.catalog import Catalog
from agentsandbox.server.catalog.findings import Finding
from agentsandbox.server.catalog.policy import Policy
from agentsandbox.server.catalog.shelf import Conflict, NotFound, Revision

__all__ = ["Catalog", "Conflict", "Finding", "NotFound", "Policy", "Revision"]
