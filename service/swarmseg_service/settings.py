"""The operator's settings, from options or from SWARMSEG_* environment variables."""

import os
import re
import secrets
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ByteSize, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from swarmseg.config import first_problem
from swarmseg.errors import InputError


class Settings(BaseSettings):
    """docs/service.md explains each."""

    model_config = SettingsConfigDict(env_prefix="SWARMSEG_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    prefix: str = Field("", pattern=r"^[\w/.~-]*$")
    data: Path = Path(platformdirs.user_data_dir("swarmseg"))
    token: SecretStr | None = None
    models: list[str] = []
    device: str = "auto"
    max_upload: ByteSize = ByteSize(256 * 10**9)
    max_unpacked: ByteSize = ByteSize(512 * 10**9)
    max_voxels: int = Field(5000**3, ge=1)
    max_queue: int = Field(1000, ge=1)
    min_free_disk: ByteSize = ByteSize(2 * 10**9)
    retention_days: float | None = Field(None, gt=0)

    @field_validator("prefix")
    @classmethod
    def _one_leading_slash(cls, prefix: str) -> str:
        return f"/{prefix.strip('/')}".rstrip("/")

    @field_validator("data")
    @classmethod
    def _absolute(cls, data: Path) -> Path:
        return data.absolute()

    def without_paths(self, message: str) -> str:
        """A message for a client, who has no use for the server's folders."""
        return re.sub(re.escape(str(self.data)) + r"(.jobs.\w+.(upload|results).?)?", "", message)


def load_settings(**options: Any) -> Settings:
    """Options that are None or empty are taken from the environment."""
    try:
        return Settings(**{name: value for name, value in options.items() if value not in (None, [])})
    except ValidationError as error:
        raise InputError(f"Bad setting: {first_problem(error)}.") from error
    except ValueError as error:
        raise InputError('SWARMSEG_MODELS must be a JSON list, such as ["/models/a"].') from error


def find_token(settings: Settings) -> tuple[str, bool]:
    """The operator's token or the stored one, and whether it was made just now."""
    if settings.token:
        token = settings.token.get_secret_value().strip()
        if not (token and token.isascii() and token.isprintable()):
            raise InputError("SWARMSEG_TOKEN must be ASCII letters, digits and signs, as an HTTP header holds.")
        return token, False
    path = settings.data / "token"
    if path.exists() and (stored := path.read_text().strip()):
        return stored, False
    token = secrets.token_urlsafe(32)
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(token + "\n")
    return token, True
