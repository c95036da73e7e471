"""How the sandbox behaves. `POST /_config` changes it while it runs."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Seconds = Annotated[float, Field(ge=0, le=3600)]
Share = Annotated[float, Field(ge=0, le=1)]
"""Of all webhooks. `true` means every one."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Config(Strict):
    latency: Seconds = 0
    requests_per_second: Annotated[float, Field(gt=0)] | None = None
    webhook_base: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    webhook_delay: Seconds = 0
    webhook_double: Share = 0
    webhook_reorder: Share = 0
    webhook_late: Share = 0
    webhook_drop: Share = 0
    webhook_early: Share = 0
    seed: int | None = None
