"""Two ways to read owners that a resource names in one of its attributes."""

from collections.abc import Callable, Collection, Mapping, Sequence

from tagheir.aws.gateway import Aws, chunks
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.tagging_api import lagging_tags
from tagheir.model import Absence, Gap, Owner, Resource

# For more than this, the tagging API is worth a call.
_FEW = 20


def in_batches(
    cache: OwnerCache,
    owner_type: str,
    names: Collection[str],
    size: int,
    describe: Callable[[Aws, list[str]], Mapping[str, Owner]],
) -> dict[str, Owner]:
    """One that `describe` leaves out is gone."""
    known = {name: owner for name in names if (owner := cache.get((owner_type, name)))}
    for some in chunks(sorted(set(names) - known.keys()), size):
        found = cache.attempt(f"the {owner_type}", describe, some)
        for name in some:
            gone = Gap(Absence.GONE, f"the {owner_type} {name} does not exist")
            owner = Owner(owner_type, name, gap=found if isinstance(found, Gap) else gone)
            owner = owner if isinstance(found, Gap) else found.get(name, owner)
            known[name] = cache.put((owner_type, name), owner)
    return known


def one_by_one(
    cache: OwnerCache,
    owner_type: str,
    resources: Sequence[Resource],
    arn_of: Callable[[Aws, str], str],
    describe: Callable[[Aws, str], Owner],
) -> dict[str, list[Owner]]:
    """Many are first looked up in the tagging API, whose word counts only as remembered."""
    names = {resource.id: resource.attributes[owner_type] for resource in resources}
    unknown = sorted({name for name in names.values() if not cache.get((owner_type, name))})
    if len(unknown) > _FEW and cache.accepts_remembered and cache.memory.allows_lagging_reads:
        arns = {arn_of(cache.aws, name): name for name in unknown}
        if not isinstance(tags := cache.attempt(owner_type, lagging_tags, list(arns)), Gap):
            for arn, name in arns.items():
                # If it is gone and not only untagged, the read before a rewrite will say so.
                cache.remember((owner_type, name), Owner(owner_type, name, tags.get(arn, {})))
    return {key: [cache.owner(owner_type, name, describe)] for key, name in names.items()}
