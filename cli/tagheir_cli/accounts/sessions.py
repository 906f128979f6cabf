"""A session for each account and Region, from the caller's own credentials."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from threading import Lock
from types import SimpleNamespace
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    CredentialProvider,
    CredentialResolver,
    Credentials,
    ReadOnlyCredentials,
    RefreshableCredentials,
)

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws

ASSUME_ROLE = Call("sts", "AssumeRole")

# Set for the length of one call. With no default, a call made any other way fails unsigned.
_signing_with: ContextVar[Credentials] = ContextVar("signing_with")


class Sessions:
    """Safe to use from several threads.

    Making a client takes longer than most calls do, so all accounts share one for each service and
    Region. Each call is signed with the credentials of the account that it is made for.
    """

    def __init__(self, caller: Aws, role: str, profile: str | None, threads: int) -> None:
        # These are made now, because a boto3 session must not make them in two threads at once.
        caller.client(ASSUME_ROLE.client)
        self._own_account, self._own_credentials = caller.account, caller.session.get_credentials()
        self._caller, self._role = caller, role
        self._partition = caller.session.get_partition_for_region(caller.region)
        self._shared = botocore.session.Session(profile=profile)
        self._shared.register_component("credential_provider", CredentialResolver([_Provider()]))
        self._pool_size = Config(max_pool_connections=threads)
        self._clients: dict[tuple[str, str], Any] = {}
        self._lock = Lock()

    def open(self, account: str, region: str) -> Aws:
        is_own = account == self._own_account
        aws = Aws(
            _Session(self, region, self._own_credentials if is_own else self._assumed(account))
        )
        aws.account = account
        return aws

    def shared_client(self, name: Any, region: str, config: Config) -> Any:
        with self._lock:
            if (name, region) not in self._clients:
                self._clients[name, region] = self._shared.create_client(
                    name, region, config=config.merge(self._pool_size)
                )
            return self._clients[name, region]

    def _assumed(self, account: str) -> RefreshableCredentials:
        """They last an hour, and botocore asks for new ones before that is up."""
        sts: Any = SimpleNamespace(assume_role=partial(self._caller.call, ASSUME_ROLE))
        fetch = AssumeRoleCredentialFetcher(
            lambda *_, **__: sts,
            self._own_credentials,
            f"arn:{self._partition}:iam::{account}:role/{self._role}",
            {"RoleSessionName": "tagheir"},
        ).fetch_credentials
        return RefreshableCredentials.create_from_metadata(dict(fetch()), fetch, "assume-role")


@dataclass(frozen=True)
class _Session:
    """As much of a boto3 session as `Aws` uses."""

    sessions: Sessions
    region_name: str
    credentials: Credentials

    def get_credentials(self) -> Credentials:
        return self.credentials

    def client(self, name: str, config: Config) -> _Client:
        return _Client(
            self.sessions.shared_client(name, self.region_name, config), self.credentials
        )


class _Client:
    def __init__(self, shared: Any, credentials: Credentials) -> None:
        self._shared, self._credentials, self.meta = shared, credentials, shared.meta

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def call(**parameters: Any) -> Any:
            token = _signing_with.set(self._credentials)
            try:
                return getattr(self._shared, method)(**parameters)
            finally:
                _signing_with.reset(token)

        return call


class _OfThisCall(Credentials):
    def get_frozen_credentials(self) -> ReadOnlyCredentials:
        return _signing_with.get().get_frozen_credentials()


class _Provider(CredentialProvider):
    def load(self) -> Any:
        return _OfThisCall("", "")
