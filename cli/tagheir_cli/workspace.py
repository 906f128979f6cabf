"""What a command works on: a policy, a source of resources, and those that the user picked."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import click
from botocore.exceptions import NoRegionError

from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws, new_session
from tagheir.aws.lazy import lazy
from tagheir.aws.live_source import LiveSource
from tagheir.aws.organizations import Organization
from tagheir.aws.policy_store import Stored, load_policy
from tagheir.aws.published import Published
from tagheir.aws.queue import Queue
from tagheir.aws.table_store import TableStore
from tagheir.model import Arn, Lineage, Owner, Ref
from tagheir.model.kinds import in_order
from tagheir.model.owner_types import ASG, CLUSTER
from tagheir.model.selection import LineageSource, NotFound, NotOurs, Scope, Selection
from tagheir.planner import Decision, Plan, Planner
from tagheir.policy import Policy, parse_policy, starter_text
from tagheir.publisher.settings import PublisherSettings
from tagheir.settings import Settings, names_in, settings_from
from tagheir_cli.access import denied_kinds
from tagheir_cli.deployment import Deployment, find_deployment, find_publisher, list_functions
from tagheir_cli.errors import Failure, is_about_credentials
from tagheir_cli.export.loading import Export, RecordedAws, RecordedTables, read_export
from tagheir_cli.ids import why_not_an_id
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.policy_file import load
from tagheir_cli.views import terminal

if TYPE_CHECKING:
    from types_boto3_lambda.type_defs import FunctionConfigurationTypeDef


@dataclass(frozen=True)
class Visit:
    """Makes a workspace one of many: that of another account or Region."""

    aws: Aws
    # Reads that account's tags and units as the caller, who may ask Organizations.
    account_owners: Callable[[], list[Owner]]
    # The administrator's. Its policy serves an account or Region that the rollout has not reached.
    administrator: "Workspace | None" = None


class Workspace:
    """Makes no session, and no call, until a command needs one."""

    def __init__(self, common: Common, choice: PolicyChoice | None = None) -> None:
        self.common, self._choice = common, choice or PolicyChoice()
        self._visit: Visit | None = None
        # A bad file is reported before any call is made.
        self.policy_from_file = load(self._choice.file).policy if self._choice.file else None
        self._export = self._read_export(self._choice.export) if self._choice.export else None

    def visiting(self, visit: Visit) -> "Workspace":
        """The same flags and policy file, for another account or Region."""
        other = Workspace(self.common, replace(self._choice, file=None))
        other.policy_from_file, other._visit = self.policy_from_file, visit
        return other

    def _read_export(self, file: str) -> Export:
        if self._choice.cluster_access is not None:
            raise click.UsageError("give --cluster-access to `export`, and not with --from.")
        export = read_export(file)
        if self.common.region not in (None, export.region):
            raise Failure(f"{file} is an export of {export.region}. Drop --region.")
        terminal.note(
            f"From an export of account {export.header.account}, made {export.header.made}."
        )
        return export

    @lazy
    def aws(self) -> Aws:
        if self._export:
            return RecordedAws(self._export.header)
        aws = (
            self._visit.aws
            if self._visit
            else Aws(new_session(self.common.profile, self.common.region))
        )
        if not aws.session.region_name:
            raise NoRegionError
        aws.account_owners = self._account_owners
        return aws

    @lazy
    def source(self) -> LineageSource:
        return self._export or LiveSource(self.aws, self.clusters)

    def _account_owners(self) -> list[Owner]:
        """A member's come from where its function gets them, so that both plan alike."""
        if self._published:
            return self._published.account_owners()
        if self._visit:
            return self._visit.account_owners()
        return Organization(self.aws).owners_of(self.aws.account)

    @lazy
    def _published(self) -> Published | None:
        return Published(self.aws, url) if (url := self.settings.policy_url) else None

    @lazy
    def _functions(self) -> "list[FunctionConfigurationTypeDef]":
        return [] if self._export else list_functions(self.aws, self.common.function)

    @lazy
    def publisher(self) -> PublisherSettings | None:
        try:
            return find_publisher(self._functions)
        except AwsError:
            # `settings` says so.
            return None

    @property
    def follows_organization(self) -> bool:
        """Whether the policy is the administrator's, and so cannot be edited from here."""
        return not self.common.parameter and bool(self._published) and not self.publisher

    @property
    def table_buckets(self) -> list[str]:
        """Where a pushed table has to go, for each function here that reads the parameter."""
        settings, publisher = self.settings, self.publisher
        own = None if settings.policy_url else settings.table_bucket
        return list(filter(None, (publisher.home_bucket if publisher else None, own)))

    @lazy
    def deployment(self) -> Deployment | None:
        return find_deployment(self._functions)

    def require_deployment(self) -> Deployment:
        if self.deployment is None:
            raise Failure(
                f"tagheir is not deployed in {self.aws.region}. Run `cdk deploy`, or check "
                "--region and --profile."
            )
        return self.deployment

    @lazy
    def settings(self) -> Settings:
        """The deployed function's, so that both plan alike; else the environment's."""
        try:
            if self.deployment:
                return self.deployment.settings
        except AwsError as error:
            if self.common.function or is_about_credentials(error):
                raise
            terminal.note(f"Could not look for a deployment ({error.code}); assuming none.")
        return settings_from(os.environ)

    @property
    def parameter(self) -> str:
        if self.follows_organization:
            return self.settings.policy_url or ""
        return self.common.parameter or (self.publisher or self.settings).parameter

    @lazy
    def deployed_at(self) -> float:
        """When tagheir was first deployed here; if it has not been, or cannot be seen, now."""
        if self._export:
            return self._export.header.deployed_at
        try:
            return Queue(self.aws, self.settings.queue_url).created_at()
        except AwsError as error:
            terminal.note(
                f"Could not read when tagheir was deployed ({error.code}); assuming today."
            )
            return self.aws.clock.now()

    @lazy
    def stored(self) -> Stored:
        if self._export:
            return self._export.stored()
        if self._published and self.follows_organization:
            return self._published.policy()
        return load_policy(self.aws, self.parameter)

    @lazy
    def tables(self) -> TableStore:
        if self._export:
            return RecordedTables(self._export.header)
        return TableStore(self.aws, next(iter(self.table_buckets), self.settings.table_bucket))

    def with_tables(self, policy: Policy) -> Policy:
        return self.tables.fill(policy) if policy.tables.keys() - policy.rows.keys() else policy

    @lazy
    def policy(self) -> Policy:
        if self.policy_from_file is None and self.policy_holder is not self:
            return self.policy_holder.policy
        return self.with_tables(self.policy_from_file or self._serving_policy())

    @property
    def policy_holder(self) -> "Workspace":
        """Where the stored policy that applies here is kept."""
        administrator = self._visit.administrator if self._visit else None
        return administrator if administrator and not self.stored.exists else self

    def _serving_policy(self) -> Policy:
        stored = self.stored
        if not stored.exists and self.common.parameter:
            raise Failure(
                f"there is no parameter {self.parameter}. Check --parameter and --region."
            )
        if not stored.exists:
            terminal.note(
                f"There is no policy in {self.parameter}, so this uses the starter policy. "
                "Pass --policy FILE to try your own."
            )
            return parse_policy(starter_text())
        if stored.policy is None and self.follows_organization:
            raise Failure(f"{stored.error} Or pass --policy FILE.")
        problem = f"the policy in {self.parameter} is invalid: {stored.error}"
        if stored.policy is None:
            raise Failure(f"{problem} Replace it with `tagheir policy push FILE`.")
        if stored.error:
            terminal.warn(f"{problem} Using version {stored.version}, as the function does.")
        return stored.policy

    @property
    def clusters(self) -> Collection[str]:
        access = self._choice.cluster_access
        return self.settings.clusters if access is None else names_in(access)

    def readable_kinds(self, wanted: set[str]) -> list[str]:
        """An export may lack some, and so may the role, if they are kinds that the policy omits."""
        if self._export:
            return in_order(
                wanted.intersection(self._export.header.kinds).union(self.policy.resources)
            )
        return in_order(wanted - denied_kinds(self.aws, wanted.difference(self.policy.resources)))

    def plans(self, only: Narrowing, to_explain: bool = False) -> list[Plan]:
        """With `to_explain`, the plans are detailed, and an id does not cover its heirs."""
        return [plan for (plan,) in self.plans_under([self.policy], only, to_explain)]

    def plans_under(
        self, policies: Sequence[Policy], only: Narrowing, to_explain: bool = False
    ) -> list[tuple[Plan, ...]]:
        """Each resource's plan under each policy, from one reading of the account."""
        planners = [Planner(policy, to_explain) for policy in policies]
        named = [ref.kind for ref in self._refs(only.ids)]
        wanted = only.kind or (*(kind for p in policies for kind in p.resources), *named)
        owner_types = dict.fromkeys(name for policy in policies for name in policy.owners_to_read)
        further = any(policy.follows_further_parents for policy in policies)
        if self._export:
            self._export.check_serves(policies)
        lineages = self.lineages(only, wanted, owner_types, not to_explain, further)
        # Thousands of plans hold the same decisions, and can share one copy of each.
        shared: dict[Decision, Decision] = {}

        def compact(plan: Plan) -> Plan:
            return replace(plan, decisions=tuple(shared.setdefault(d, d) for d in plan.decisions))

        return [tuple(compact(each.plan(lineage)) for each in planners) for lineage in lineages]

    def lineages(
        self,
        only: Narrowing,
        kinds: Collection[str],
        owner_types: Collection[str] = (),
        with_heirs: bool = True,
        further_parents: bool = False,
    ) -> Iterator[Lineage]:
        named = ((ASG, only.group), (CLUSTER, only.cluster))
        scopes = tuple(Scope(owner, tuple(sorted(set(names)))) for owner, names in named if names)
        selection = Selection(
            kinds, owner_types, self._refs(only.ids), with_heirs, scopes, further_parents
        )
        region, matched = self.source.region, 0
        try:
            with terminal.progress("Reading resources") as advance:
                for page in self.source.lineages(selection):
                    advance(len(page))
                    matched += len(page)
                    yield from page
        except NotFound as missing:
            if self._export:
                raise Failure(f"{missing} is not in the export. Check the id.") from missing
            raise Failure(
                f"{missing} was not found in {region}, or has been deleted. "
                "Check the id, --region and --profile."
            ) from missing
        except NotOurs as foreign:
            raise Failure(
                f"{foreign}. Run tagheir there, with that account's --profile."
            ) from foreign
        # Among many accounts, most will lack any one group.
        if scopes and not matched and not self._visit:
            names = " and ".join(f"{scope.owner} {', '.join(scope.names)}" for scope in scopes)
            raise Failure(f"nothing in {region} belongs to {names}. Check the spelling.")

    def _refs(self, given: Collection[str]) -> list[Ref]:
        refs = []
        for name in map(str.strip, given):
            if (ref := Ref.parse(name)) is None:
                raise Failure(why_not_an_id(name))
            if (arn := Arn.parse(name)) and arn.region not in ("", self.source.region):
                raise Failure(f"{name} is not in {self.source.region}. Pass --region {arn.region}.")
            refs.append(ref)
        return refs
