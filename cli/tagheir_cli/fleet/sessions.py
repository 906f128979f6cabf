"""A session for each account and Region, from the caller's own credentials."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import boto3
import botocore.session
from botocore.credentials import CredentialProvider, CredentialResolver, RefreshableCredentials

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws

if TYPE_CHECKING:
    from types_boto3_sts.type_defs import AssumeRoleResponseTypeDef

ASSUME_ROLE = Call("sts", "AssumeRole")


class _Given(CredentialProvider):
    def __init__(self, credentials: Any) -> None:
        self._credentials = credentials

    def load(self) -> Any:
        return self._credentials


class Sessions:
    """Safe to use from several threads."""

    def __init__(self, caller: Aws, role: str, profile: str | None) -> None:
        # These are made now, because a boto3 session must not make them in two threads at once.
        caller.client(ASSUME_ROLE.client)
        self._own_account, self._own_credentials = caller.account, caller.session.get_credentials()
        self._caller, self._role = caller, role
        self._partition = caller.session.get_partition_for_region(caller.region)
        # Each session would otherwise read and keep its own 30 MB of API models.
        self._models = botocore.session.get_session().get_component("data_loader")
        self._profile = profile

    def open(self, account: str, region: str) -> Aws:
        credentials = (
            self._own_credentials if account == self._own_account else self._assumed(account)
        )
        session = botocore.session.Session(profile=self._profile)
        session.register_component("data_loader", self._models)
        session.register_component("credential_provider", CredentialResolver([_Given(credentials)]))
        aws = Aws(boto3.Session(botocore_session=session, region_name=region))
        aws.account = account
        return aws

    def _assumed(self, account: str) -> RefreshableCredentials:
        """They last an hour, and botocore asks for new ones before that is up."""

        def assume() -> dict[str, str]:
            role_arn = f"arn:{self._partition}:iam::{account}:role/{self._role}"
            reply: AssumeRoleResponseTypeDef = self._caller.call(
                ASSUME_ROLE, RoleArn=role_arn, RoleSessionName="tagheir"
            )
            given = reply["Credentials"]
            return {
                "access_key": given["AccessKeyId"],
                "secret_key": given["SecretAccessKey"],
                "token": given["SessionToken"],
                "expiry_time": given["Expiration"].isoformat(),
            }

        return RefreshableCredentials.create_from_metadata(assume(), assume, "assume-role")
