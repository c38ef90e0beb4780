"""Redshift through boto3's Data API."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import boto3
from botocore import exceptions as aws
from botocore.config import Config

from sync_assets.config.fields import spell_duration
from sync_assets.errors import SyncError, TransientError
from sync_assets.warehouse.executor import Executor, Row, refusal

if TYPE_CHECKING:
    from mypy_boto3_redshift_data import RedshiftDataAPIServiceClient

MAX_BATCH = 40
_PASSING = (
    "Throttling",
    "ActiveStatementsExceeded",
    "InternalServer",
    "DatabaseConnection",
    "ServiceUnavailable",
)


class DataApi(Executor):
    keeps_session = False
    max_statement_bytes = 100_000
    _database_checked = False

    def query(self, sql: str) -> list[Row]:
        outcome = self._run(self._client.execute_statement, [sql], Sql=sql)
        if not outcome.get("HasResultSet"):
            return []
        with _asking():
            pages = self._client.get_paginator("get_statement_result").paginate(Id=outcome["Id"])
            return [tuple(map(_value, record)) for page in pages for record in page["Records"]]

    def transaction(self, statements: Sequence[str]) -> list[int]:
        if len(statements) > MAX_BATCH:
            raise SyncError(
                f"This transaction has {len(statements)} statements, and the Data API takes {MAX_BATCH}. "
                "Publish it once with `via: connector`."
            )
        outcome = self._run(self._client.batch_execute_statement, statements, Sqls=list(statements))
        return [max(part.get("ResultRows", 0), 0) for part in outcome["SubStatements"]]

    def close(self) -> None:
        if "_client" in self.__dict__:
            self.__dict__.pop("_client").close()

    @cached_property
    def _client(self) -> "RedshiftDataAPIServiceClient":
        region = self.config.region.get() if self.config.region else None
        with _asking():
            retries = Config(retries={"mode": "standard", "max_attempts": 5})
            client = boto3.Session().client("redshift-data", region_name=region, config=retries)
        client.meta.events.register("after-call", _require_whole)
        return client

    def _address(self) -> dict[str, str]:
        config = self.config
        address = {"Database": config.database.get()}
        if named := config.workgroup or config.cluster_identifier:
            name, serverless = named.get(), config.workgroup is not None
        else:
            # An endpoint's first label is its cluster or workgroup.
            name, _, domain = (config.host.get() if config.host else "").partition(".")
            serverless = ".redshift-serverless." in domain
        address["WorkgroupName" if serverless else "ClusterIdentifier"] = name
        if config.secret_arn:
            address["SecretArn"] = config.secret_arn.get()
        elif config.user and not serverless:
            address["DbUser"] = config.user.get()
        return address

    def _check_database(self) -> None:
        self._database_checked = True
        try:
            self.require_database(self.query("SELECT current_database()")[0][0])
        except BaseException:
            self._database_checked = False
            raise

    def _run(
        self, submit: Callable[..., Any], statements: Sequence[str], **request: object
    ) -> Mapping[str, Any]:
        if not self._database_checked:
            self._check_database()
        with _asking():
            # boto3 sends the same token when it retries, so a lost reply does not run the SQL twice.
            statement_id = submit(**self._address(), **request, ClientToken=str(uuid.uuid4()))["Id"]
        try:
            outcome = self._wait(statement_id)
        except BaseException:
            with suppress(aws.ClientError, aws.BotoCoreError):
                self._client.cancel_statement(Id=statement_id)
            raise
        if outcome["Status"] != "FINISHED":
            parts = zip(statements, outcome.get("SubStatements", []), strict=False)
            culprit = next((sql for sql, part in parts if part.get("Status") == "FAILED"), statements[0])
            raise refusal(outcome.get("Error") or "it was aborted", culprit)
        return outcome

    def _wait(self, statement_id: str) -> Mapping[str, Any]:
        deadline = time.monotonic() + self.config.timeout.total_seconds()
        pause = 0.01
        while time.monotonic() < deadline:
            time.sleep(pause)
            with _asking():
                outcome = self._client.describe_statement(Id=statement_id)
            if outcome["Status"] in ("FINISHED", "FAILED", "ABORTED"):
                return outcome
            pause = min(pause * 1.5, 2)
        raise SyncError(
            f"Data API statement {statement_id} did not finish in {spell_duration(self.config.timeout)} and was "
            "cancelled. Raise warehouse.timeout if it needs longer."
        )


def _require_whole(parsed: Mapping[str, object], **_: object) -> None:
    """boto3 takes a reply that was cut within its headers for a success with an empty body."""
    if parsed.keys() <= {"ResponseMetadata"}:
        raise aws.HTTPClientError(error="the reply was cut off")


def _value(field: Mapping[str, object]) -> object:
    return None if field.get("isNull") else next(value for name, value in field.items() if name != "isNull")


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except aws.ClientError as error:
        if error.response.get("Error", {}).get("Code", "").startswith(_PASSING):
            raise TransientError(f"The Data API failed: {error}. This usually passes; run again.") from None
        raise SyncError(
            f"The Data API refused: {error}. Check the warehouse section and the IAM policy."
        ) from None
    except (aws.ConnectionError, aws.HTTPClientError) as error:
        raise TransientError(f"Cannot reach the Data API: {error}. Check the network path.") from None
    except aws.BotoCoreError as error:
        raise SyncError(
            f"Cannot use the Data API: {error}. Check warehouse.region and the AWS credentials."
        ) from None
