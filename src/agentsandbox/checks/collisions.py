"""Nodes that may both run, in no order, and have one `output_to_context`."""

from collections.abc import Iterator

from agentsandbox.checks.branches import may_coincide
from agentsandbox.checks.shapes import COLLECTIONS, NUMBERS, Shapes
from agentsandbox.checks.sites import Site, order
from agentsandbox.checks.survey import Survey
from agentsandbox.errors import Problem

# Order is transitive, so a node's last few rivals nearly always stand for all of them.
_RIVALS = 8
_KINDS = {str: "text", dict: "mapping"} | dict.fromkeys(NUMBERS, "number")
_KINDS |= dict.fromkeys(COLLECTIONS, "list")


def collisions(survey: Survey) -> Iterator[tuple[Problem, bool]]:
    """Each with whether it is certain."""
    earlier: dict[object, list[tuple[Site, Shapes]]] = {}
    for site, result in survey.destinations:
        node, enclosure = site.node, site.enclosure()
        if node.destination[0] in site.region.definition.spec.reducers:
            continue
        rivals = earlier.setdefault((enclosure and enclosure.node, node.destination), [])
        for rival, theirs in reversed(rivals[-_RIVALS:]):
            if _may_collide(rival, site):
                # Equal values do not collide, and a later write settles the matter.
                alone = not survey.opaque and len(survey.writers[node.destination[0]]) == 2
                seen = alone and not enclosure and site.certain and rival.certain
                yield _problem(site, rival), seen and _differ(result, theirs)
                break
        rivals.append((site, result))


def _may_collide(one: Site, other: Site) -> bool:
    whens = [
        [s.node.spec.when for s in site.lineage() if s.node.spec.when] for site in (one, other)
    ]
    if all(whens) and whens[0] != whens[1]:
        # Two different conditions are nearly always meant to exclude each other.
        return False
    return order(one, other) == "parallel" and may_coincide(one.branch, other.branch)


def _differ(one: Shapes, other: Shapes) -> bool:
    mine, theirs = ({_KINDS.get(shape.cls) for shape in shapes} for shapes in (one, other))
    return None not in mine | theirs and mine.isdisjoint(theirs)


def _problem(site: Site, rival: Site) -> Problem:
    key = ".".join(site.node.destination)
    return site.problem(
        site.place_of("output_to_context"),
        f'and node "{rival.node.id}" may both run, in no order, and both write "{key}".',
        f'Put one after the other, write different keys, or give "{key}" a reducer.',
    )
