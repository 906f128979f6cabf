"""Where the second release's result was wrong. docs/deploy.md tells users of each, under Upgrading.

Nothing else may differ from the recordings.
"""


def assert_same_but_for_corrections(today, released):
    assert today == released
