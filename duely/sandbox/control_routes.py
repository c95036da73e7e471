"""Serves the actions by which tests steer the gateways' and the shops' stand-ins."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from duely.sandbox.config import Strict
from duely.sandbox.faults import Fault, Faults
from duely.sandbox.world import World

Action = tuple[str, str, type[Strict], Callable[[Any], Any]]
"""A method, a path, what the request holds, and what to do with that."""


class Missing(Exception):
    pass


class Whose(Strict):
    subscription: str | None = None


def fault_actions(
    prefix: str, faults: Faults, model: type[Fault], add: Callable[[Fault], None]
) -> list[Action]:
    return [
        ("GET", f"{prefix}faults", Strict, lambda _: [f.model_dump() for f in faults.waiting()]),
        ("POST", f"{prefix}faults", model, add),
        ("DELETE", f"{prefix}faults", Whose, lambda whose: faults.clear(whose.subscription)),
        ("POST", f"{prefix}end_hangs", Strict, lambda _: faults.end_hangs()),
    ]


def routes_for(world: World, actions: Iterable[Action]) -> list[Route]:
    return [
        Route(path, partial(_serve, world, model, act), methods=[method])
        for method, path, model, act in actions
    ]


async def _serve(
    world: World, model: type[Strict], act: Callable[[Any], Any], request: Request
) -> JSONResponse:
    body = await request.body()
    try:
        result = act(model.model_validate_json(body) if body else model(**request.query_params))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors())
        return _error(400, "invalid_input", "; ".join(faults))
    except Missing as missing:
        return _error(404, "not_found", str(missing))
    await world.commit()
    return JSONResponse({} if result is None else result)


def _error(status: int, code: str, message: str) -> JSONResponse:
    return JSONResponse({"error": {"code": code, "message": message}}, status)
