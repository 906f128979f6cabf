"""PersistentVolumeClaims. They offer no tags; variables read their labels and annotations."""

import re
from collections.abc import Sequence

from tagheir.aws.cluster_objects import read_objects
from tagheir.aws.owners.cache import OwnerCache
from tagheir.model import Absence, Gap, Owner, Resource
from tagheir.model.owner_types import VOLUME_CLAIM
from tagheir.tags.conventions import PV_NAME_TAG

_NAMED_FOR_ITS_CLAIM = re.compile(r"pvc-([0-9a-f-]{36})")
_REPLACED = Gap(Absence.GONE, "the claim that it was made for is gone, and another has its name")


def read(cache: OwnerCache, resources: Sequence[Resource]) -> dict[str, list[Owner]]:
    claims = read_objects(cache, VOLUME_CLAIM, "persistentvolumeclaims", resources)
    return {r.id: [_if_the_same(r, *claims[r.id])] for r in resources if r.id in claims}


def _if_the_same(volume: Resource, claim: Owner) -> Owner:
    """A retained volume outlives its claim, and a new claim of that name may be somebody else's."""
    made_for = _NAMED_FOR_ITS_CLAIM.fullmatch(volume.tags.get(PV_NAME_TAG, ""))
    if claim.gap or not made_for or made_for[1] == claim.part:
        return claim
    return Owner(VOLUME_CLAIM, claim.name, gap=_REPLACED, remembered=claim.remembered)
