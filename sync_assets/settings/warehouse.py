"""The warehouse section of sync.yaml."""

from datetime import timedelta
from typing import Literal, Self

from pydantic import model_validator

from sync_assets.settings.fields import Duration, Section
from sync_assets.settings.template import Template


class WarehouseConfig(Section):
    via: Literal["connector", "data_api"] = "connector"
    """How to reach Redshift. `data_api` needs no network path to it."""
    database: Template
    """The database that holds the targets."""
    iam_role: Template
    """The role that COPY assumes to read the bucket: an ARN, or `default`."""
    host: Template | None = None
    """The endpoint's host name."""
    port: Template = Template("5439")
    """The endpoint's port."""
    user: Template | None = None
    """The database user."""
    password: Template | None = None
    """The user's password. Without one, IAM signs in."""
    sslmode: Template = Template("verify-full")
    """How the connection is secured: verify-full, verify-ca, require or disable."""
    cluster_identifier: Template | None = None
    """The provisioned cluster, for IAM and the Data API."""
    workgroup: Template | None = None
    """The serverless workgroup, for IAM and the Data API."""
    secret_arn: Template | None = None
    """The Secrets Manager secret with which the Data API signs in."""
    region: Template | None = None
    """The AWS region for IAM and the Data API; by default, the one in the usual AWS settings."""
    timeout: Duration = timedelta(hours=6)
    """How long one statement, or with the Data API one transaction, may take."""

    @property
    def unused(self) -> tuple[str, ...]:
        """The keys that the chosen route does not read."""
        if self.via == "connector":
            return ("secret_arn",)
        return (
            "port",
            "password",
            "sslmode",
            *(["host"] if self.workgroup or self.cluster_identifier else []),
        )

    def is_serverless(self) -> bool:
        if self.workgroup or self.cluster_identifier:
            return self.workgroup is not None
        return self.host is not None and ".redshift-serverless." in self.host.get()

    def ignores_user(self) -> bool:
        """Whether the database user comes from a secret or from the IAM identity, whatever `user` says."""
        if self.via == "connector":
            return not self.password and self.is_serverless()
        return self.secret_arn is not None or self.is_serverless()

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if self.cluster_identifier and self.workgroup:
            raise ValueError("set cluster_identifier (provisioned) or workgroup (serverless), not both")
        named = self.cluster_identifier or self.workgroup
        if self.via == "data_api" and not (named or self.host):
            raise ValueError("via: data_api needs cluster_identifier (provisioned) or workgroup (serverless)")
        if self.via == "connector" and not (self.host and self.user if self.password else named):
            raise ValueError(
                "set host, user and password; or, to sign in with IAM, cluster_identifier (provisioned) or "
                "workgroup (serverless) and no password"
            )
        return self
