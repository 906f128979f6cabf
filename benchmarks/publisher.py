"""The publisher's first pass through a huge organization, on the stack's own schedule."""

from collections.abc import Iterator

from benchmarks.figure import Figure
from tests.support.publishing import LargeOrganization


def run() -> Iterator[Figure]:
    organization, longest = LargeOrganization(5000, 1000, regions=4), 0.0
    for quarter in range(4):
        organization.clock.time = 900 * quarter
        longest = max(longest, organization.run(may_begin=quarter % 2 == 0))
    minutes = max(at for name, at in organization.written_at.items() if name.isdigit()) / 60
    yield Figure("5,000 accounts in 1,000 units, to 4 Regions: minutes", minutes, 60)
    yield Figure("  not published", 5000 - len(organization.published("region-3")), 0)
    yield Figure("  longest run, minutes", longest / 60, 13)
    yield Figure("  deepest draw on a limit, %", 100 * organization.deepest_draw, 50)
    organization.add("999999999999", "ou-0")
    organization.clock.time = 3600
    organization.run()
    yield Figure("  a new account, s into the next run", organization.written_at["9" * 12] - 3600)
