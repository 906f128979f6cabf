"""What a command works on: an account, a policy, and the resources that the user picked."""

import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from botocore.exceptions import NoRegionError

from tagheir import kinds
from tagheir.aws import inventory
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws, chunks, new_session
from tagheir.aws.kinds.base import MAX_FILTER_VALUES
from tagheir.aws.policy_store import load_policy
from tagheir.events.work import Scope
from tagheir.model import Lineage, Resource
from tagheir.planner import Plan
from tagheir.policy import Policy, parse_policy, starter_text
from tagheir.reconciler import Reconciler
from tagheir.settings import Settings, cluster_names, settings_from
from tagheir_cli import terminal
from tagheir_cli.commands.policy_file import load
from tagheir_cli.deployment import Deployment, find_deployment
from tagheir_cli.errors import Failure, is_about_credentials
from tagheir_cli.options import Common, PolicyChoice, Selection


class Workspace:
    def __init__(self, common: Common, choice: PolicyChoice | None = None) -> None:
        self._common, self._choice = common, choice or PolicyChoice()
        # A bad file is reported before any call is made.
        self.policy_from_file = load(self._choice.file)[1] if self._choice.file else None
        session = new_session(common.profile, common.region)
        if not session.region_name:
            raise NoRegionError
        self.aws = Aws(session)

    @cached_property
    def deployment(self) -> Deployment | None:
        return find_deployment(self.aws, self._common.function)

    def require_deployment(self) -> Deployment:
        if self.deployment is None:
            raise Failure(
                f"tagheir is not deployed in {self.aws.region}. Run `cdk deploy`, or check "
                "--region and --profile."
            )
        return self.deployment

    @cached_property
    def settings(self) -> Settings:
        """The deployed function's, so that both plan alike; else the environment's."""
        try:
            if self.deployment:
                return self.deployment.settings
        except AwsError as error:
            if self._common.function or is_about_credentials(error):
                raise
            terminal.note(f"Could not look for a deployment ({error.code}); assuming none.")
        return settings_from(os.environ)

    @property
    def parameter(self) -> str:
        return self._common.parameter or self.settings.parameter

    @cached_property
    def policy(self) -> Policy:
        if self.policy_from_file:
            return self.policy_from_file
        stored = load_policy(self.aws, self.parameter)
        if not stored.exists and self._common.parameter:
            raise Failure(
                f"there is no parameter {self.parameter}. Check --parameter and --region."
            )
        if not stored.exists:
            terminal.note(
                f"There is no policy in {self.parameter}, so this uses the starter policy. "
                "Pass --policy FILE to try your own."
            )
            return parse_policy(starter_text())
        problem = f"the policy in {self.parameter} is invalid: {stored.error}"
        if stored.policy is None:
            raise Failure(f"{problem} Replace it with `tagheir policy push FILE`.")
        if stored.error:
            terminal.warn(f"{problem} Using version {stored.version}, as the function does.")
        return stored.policy

    def reconciler(self, policy: Policy | None = None) -> Reconciler:
        access = self._choice.cluster_access
        clusters = self.settings.clusters if access is None else cluster_names(access)
        return Reconciler(self.aws, policy or self.policy, clusters)

    def plans(self, selection: Selection) -> list[Plan]:
        reconciler = self.reconciler()
        named = [kind for name in selection.ids if (kind := kinds.kind_of(kinds.id_from_arn(name)))]
        wanted = selection.kind or (*reconciler.policy.resources, *named)
        return [plan for page in self.lineages(selection, wanted) for plan in reconciler.plan(page)]

    def lineages(self, selection: Selection, wanted: Collection[str]) -> Iterator[list[Lineage]]:
        scopes = [
            Scope(owner, names)
            for owner, names in ((kinds.ASG, selection.group), (kinds.CLUSTER, selection.cluster))
            if names
        ]
        matched = 0
        with terminal.progress("Reading resources") as advance:
            for page in self._pages(selection, wanted, scopes[0] if scopes else None):
                chosen = [line for line in page if all(inventory.in_scope(line, s) for s in scopes)]
                advance(len(page))
                matched += len(chosen)
                yield chosen
        if scopes and not matched:
            names = " and ".join(f"{scope.owner} {', '.join(scope.names)}" for scope in scopes)
            raise Failure(f"nothing in {self.aws.region} belongs to {names}. Check the spelling.")

    def find(self, given: Collection[str]) -> list[Resource]:
        ids = [kinds.id_from_arn(name.strip()) for name in given]
        if malformed := [name for name in ids if not kinds.kind_of(name)]:
            raise Failure(
                f"{malformed[0]!r} is not a resource's whole id, such as i-0123456789abcdef0, or "
                "its ARN. Names and files go with --group, --cluster and --policy."
            )
        for name in given:
            found = re.match(r"arn:[^:]*:[^:]*:([^:]+):", name)
            if found and found[1] != self.aws.region:
                raise Failure(f"{name} is not in {self.aws.region}. Pass --region {found[1]}.")
        resources = inventory.by_id(self.aws, ids)
        if missing := sorted(set(ids) - {r.id for r in resources if not r.ended}):
            raise Failure(
                f"{', '.join(missing)} was not found in {self.aws.region}, or has been deleted. "
                "Check the id, --region and --profile."
            )
        return resources

    def _pages(
        self, selection: Selection, wanted: Collection[str], scope: Scope | None
    ) -> Iterator[list[Lineage]]:
        if selection.ids:
            family = inventory.with_children(self.aws, self.find(selection.ids), wanted, deep=True)
            yield inventory.chains(self.aws, family, wanted)
        elif scope:
            for names in chunks(sorted(set(scope.names)), MAX_FILTER_VALUES):
                yield from inventory.walk(self.aws, wanted, Scope(scope.owner, tuple(names)))
        else:
            yield from inventory.walk(self.aws, wanted)
