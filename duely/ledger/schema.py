"""Creating and upgrading a ledger, and refusing one that this release does not know."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection, MetaData, inspect, select, text

from duely import real_time
from duely.billing.errors import InvalidInput, Refused
from duely.ledger import tables
from duely.ledger.columns import metadata
from duely.ledger.engine import Ledger, insert_new, lock_schema, sqlite_file
from duely.ledger.tables.installation import installation

_MIGRATIONS = Path(__file__).parent / "migrations"
VERSIONS = sorted(path.name[:4] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))


@dataclass(frozen=True)
class Installation:
    id: str
    mode: str


def whole_schema() -> MetaData:
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"{tables.__name__}.{module.name}")
    return metadata


async def migrate(
    ledger: Ledger, mode: str, progress: Callable[[str], None] | None = None
) -> Installation:
    """Brings the schema up to date, all or nothing. A new ledger keeps `mode` for life."""
    if file := sqlite_file(ledger):
        try:
            file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as error:
            raise InvalidInput(f"Bad setting home or database_url: {error}") from None
    async with ledger.transaction() as connection:
        await connection.run_sync(_upgrade, progress)
        first = {"only_row": 1, "id": uuid4().hex, "mode": mode, "created_at": real_time.now()}
        await connection.execute(insert_new(connection, installation), first)
    return await check(ledger, mode)


async def check(ledger: Ledger, mode: str) -> Installation:
    missing = Refused("not_migrated", "There is no ledger yet. Run `duely dev` or `duely migrate`.")
    if (file := sqlite_file(ledger)) and not file.exists():
        raise missing
    async with ledger.reading() as connection:
        version = await connection.run_sync(_version)
        if version is None:
            raise missing
        if version != VERSIONS[-1]:
            raise Refused("not_migrated", f"The ledger has schema {version}. Run `duely migrate`.")
        row = (await connection.execute(select(installation))).one()
    if row.mode != mode:
        raise Refused("wrong_mode", f"This is a {row.mode} ledger, and the mode is set to {mode}")
    return Installation(id=row.id, mode=row.mode)


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if version and version not in VERSIONS:
        raise Refused("unknown_schema", f"The ledger has schema {version}, from a later release")
    return version


def _upgrade(connection: Connection, progress: Callable[[str], None] | None) -> None:
    lock_schema(connection)
    if _version(connection) == VERSIONS[-1]:
        return
    # Alembic takes longer to import than most commands take to run.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "progress": progress})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
