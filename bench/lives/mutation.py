"""Every small fault that can be planted in the rules about money, and planting one."""

import ast
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

RULES = Path(__file__).parents[2] / "duely" / "billing"
ABOUT_MONEY = (
    *(f"books/{name}" for name in ("balance", "bookkeeping", "credits", "entries")),
    *(f"orders/{name}" for name in ("coverage", "opening", "placing", "pricing", "settlement")),
    *(f"plans/{name}" for name in ("new_terms", "phases", "proration")),
    *(f"payments/{name}" for name in ("disputes", "refunds")),
    *(f"subscriptions/{name}" for name in ("anchors", "recovery")),
)
_OPPOSITES: dict[type[ast.AST], type[ast.AST]] = {
    ast.Add: ast.Sub,
    ast.And: ast.Or,
    ast.Eq: ast.NotEq,
    ast.Is: ast.IsNot,
    ast.In: ast.NotIn,
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
}
_OPPOSITES |= {opposite: operator for operator, opposite in _OPPOSITES.items()}


class Mutant(NamedTuple):
    module: str
    line: int
    before: str
    after: str
    source: str

    def __str__(self) -> str:
        return f"{self.module}.py:{self.line}: `{self.before[:70]}` -> `{self.after[:70]}`"


def mutants() -> Iterator[Mutant]:
    for module in ABOUT_MONEY:
        source = (RULES / f"{module}.py").read_text()
        lines = source.splitlines(keepends=True)
        functions = (each for each in ast.parse(source).body if isinstance(each, ast.FunctionDef))
        for node in (node for each in functions for part in each.body for node in ast.walk(part)):
            if isinstance(node, ast.expr | ast.stmt) and (fault := _fault_in(node)):
                start = len("".join(lines[: node.lineno - 1])) + node.col_offset
                end = len("".join(lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
                planted = fault if isinstance(node, ast.stmt) else f"({fault})"
                mutated = source[:start] + planted + source[end:]
                yield Mutant(module, node.lineno, ast.unparse(node), fault, mutated)


def _fault_in(node: ast.expr | ast.stmt) -> str | None:
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) if type(op) in _OPPOSITES:
            return _with(node, op=_OPPOSITES[type(op)]())
        case ast.Compare(ops=[op]) if type(op) in _OPPOSITES:
            return _with(node, ops=[_OPPOSITES[type(op)]()])
        case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=operand):
            return ast.unparse(operand)
        case ast.Call(func=ast.Name(id="min" | "max" as name)):
            return _with(node, func=ast.Name("max" if name == "min" else "min"))
        case ast.Expr(value=ast.Call()) | ast.AugAssign() | ast.Assign(targets=[ast.Attribute()]):
            return "pass"
        case _:
            return None


def _with(node: ast.AST, **changes: object) -> str:
    return ast.unparse(type(node)(**dict(ast.iter_fields(node)) | changes))


def plant(mutant: Mutant) -> None:
    """Call it in a process that has not imported the rules. No file is changed."""
    target = f"duely.billing.{mutant.module.replace('/', '.')}"

    class Loader(SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            return compile(mutant.source, self.path, "exec")

    class Finder:
        def find_spec(
            self, name: str, path: Sequence[str] | None, _: ModuleType | None = None
        ) -> ModuleSpec | None:
            spec = PathFinder.find_spec(name, path) if name == target else None
            if spec and spec.origin:
                spec.loader = Loader(name, spec.origin)
            return spec

    sys.meta_path.insert(0, Finder())
