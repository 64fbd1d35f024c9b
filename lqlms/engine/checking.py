"""Turning a mistake in a user's hook into a short error that names its line.

Each hook is compiled alone before it goes into a loop, where Numba's report would run to pages.
"""

import dis
import functools
import inspect
import linecache
import re
from collections.abc import Collection, Iterator
from typing import Any

import numba
import numpy as np
from numba.core import ir, types
from numba.core.compiler import run_frontend

from lqlms.engine.compiling import OPTIONS, array_type, is_built_in
from lqlms.engine.kernel import Hook, Kernel
from lqlms.engine.state import RESERVED_NAMES

ARGUMENTS = {"gain": "self, e", "direction": "self, x", "leak": "self", "step": "self, w, x, d, memory"}


def mistake(hook: Hook, problem: str, line: int | None = None) -> ValueError:
    """An error that quotes a line of a hook, by default its first."""
    code = hook.__code__
    line = line or code.co_firstlineno
    source = linecache.getline(code.co_filename, line).strip()
    return ValueError(f"{hook.__qualname__}: {problem}\n  {code.co_filename}, line {line}: {source}")


def check_signatures(owner: str, kernel: Kernel) -> None:
    """The checks that need no data."""
    if kernel.gain is None and kernel.step is None:
        raise ValueError(f"{owner} must define gain({ARGUMENTS['gain']}) or step({ARGUMENTS['step']})")
    for role, arguments in ARGUMENTS.items():
        hook = getattr(kernel, role)
        if hook is None:
            continue
        if not inspect.isfunction(hook):
            raise ValueError(f"{owner}.{role} must be a plain method, {role}({arguments}); got {hook!r:.60}")
        if len(inspect.signature(hook).parameters) != len(arguments.split(",")):
            raise mistake(hook, f"it must take ({arguments})")
        if kernel.step and role != "step":
            raise mistake(kernel.step, f"a rule with step has no use for {role}; keep one of them")


@functools.cache
def check_hooks(kernel: Kernel, record: np.dtype, dtype: np.dtype, memory_type: Any) -> None:
    """Raise ValueError unless each of a user's hooks compiles on this data and returns what it should."""
    state, sample = numba.from_dtype(record), numba.from_dtype(np.promote_types(dtype, float))
    arrays = array_type(dtype), array_type(dtype, readonly=True)
    signatures = {
        "gain": (state, sample),
        "direction": (state, sample),
        "leak": (state,),
        "step": (state, *arrays, numba.from_dtype(dtype), memory_type),
    }
    for role, signature in signatures.items():
        hook = getattr(kernel, role)
        if hook and not is_built_in(hook):
            typed = _compile(hook, signature, record, dtype.kind == "c")
            _check_fractions(hook, typed)
            _check_result(hook, typed, may_be_complex=dtype.kind == "c" and role != "leak")


def check_stores(hook: Hook, settings: Collection[str]) -> None:
    """Params are shared by the trials of an ensemble, so a hook may change only the rule's state."""
    for instruction in dis.get_instructions(hook):
        name, line = instruction.argval, instruction.positions and instruction.positions.lineno
        if instruction.opname == "STORE_ATTR" and (name in settings or name in RESERVED_NAMES):
            raise mistake(hook, f"{name} is read-only; hooks may change what initial_state adds", line)


def may_use(hook: Hook | None, names: Collection[str]) -> bool:
    """Whether a hook may read or write any of these on `self`. It may if it hands `self` to anything else."""
    used = _attributes(hook) if hook else set()
    return used is None or not used.isdisjoint(names)


@functools.cache
def _attributes(hook: Hook) -> set[str] | None:
    try:
        function = run_frontend(hook)
    except Exception:  # compiling says why
        return None
    own, used = function.arg_names[0], set()
    for statement in _statements(function):
        value = getattr(statement, "value", None)
        if isinstance(value, ir.Expr) and value.op == "getattr" and value.value.name == own:
            used.add(value.attr)
        elif isinstance(statement, ir.SetAttr) and statement.target.name == own:
            used.add(statement.attr)
        elif not isinstance(value, ir.Arg) and any(v.unversioned_name == own for v in statement.list_vars()):
            return None
    return used


def _statements(function: Any) -> Iterator[Any]:
    return (statement for block in function.blocks.values() for statement in block.body)


def _compile(hook: Hook, signature: tuple[Any, ...], record: np.dtype, is_complex: bool) -> Any:
    compiled = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(hook)
    try:
        compiled.compile(signature)
    except Exception as error:  # Numba's errors have no common base
        failure = error
    else:
        _check_names(hook, record)
        return compiled.overloads[signature].type_annotation
    _check_names(hook, record)
    hint = " If the rule is for real data only, set accepts_complex = False." * is_complex
    place = getattr(failure, "loc", None)
    line = place.line if place and place.filename == hook.__code__.co_filename else None
    raise mistake(hook, f"Numba cannot compile this. {_reason(str(failure))}{hint}", line)


def _reason(report: str) -> str:
    """The line of Numba's report that says what is wrong, with a remedy for the usual causes."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", report).splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in")] or [report]
    call = next((line[4:] for line in lines if line.startswith(">>> ")), None)
    if call and call.startswith("setitem(readonly"):
        return "The delay line is read-only."
    if "'NoneType' object has no attribute 'args'" in report:
        return "An update such as += cannot change the delay line, or put complex numbers in a real array."
    if name := re.match(r"Untyped global name '(\w+)'", lines[0]):
        return f"{name[1]} is not compiled; if it is your own function, decorate it with numba.njit."
    reason = f"There is no compiled {call}" if call else lines[0]
    return re.sub(r"Record\(.*\)", "self", reason)[:200].rstrip(".") + "."


def _check_names(hook: Hook, record: np.dtype) -> None:
    """Whatever is read from `self` has to be there, and the weights have to change in place."""
    try:
        function = run_frontend(hook)
    except Exception:  # compiling says why
        return
    fields, (own, *arguments) = record.names or (), function.arg_names
    weights = arguments[0] if len(arguments) > 1 else None
    for statement in _statements(function):
        value, line = getattr(statement, "value", None), statement.loc.line
        is_read = isinstance(value, ir.Expr) and value.op == "getattr" and value.value.name == own
        is_write = isinstance(statement, ir.SetAttr) and statement.target.name == own
        name = value.attr if is_read else statement.attr if is_write else None  # type: ignore[union-attr]
        if name and name not in fields:
            hidden = "regularization", "output_allowance"
            known = ", ".join(field for field in fields[::-1] if field[0] != "_" and field not in hidden)
            remedy = "Declare it as a param with a value, or add it in initial_state"
            raise mistake(hook, f"{own} has no number {name!r}; it has {known}. {remedy}", line)
        is_rebound = isinstance(statement, ir.Assign) and statement.target.unversioned_name == weights
        if is_rebound and not isinstance(value, ir.Arg):
            source = function.get_definition(value) if isinstance(value, ir.Var) else value
            if getattr(source, "op", None) != "inplace_binop":
                raise mistake(hook, f"change the weights in place: {weights} += …, or {weights}[:] = …", line)


def _check_fractions(hook: Hook, typed: Any) -> None:
    """Numba would drop a fraction without a word."""
    for statement in _statements(typed):
        if not isinstance(statement, ir.SetAttr):
            continue
        name, target = statement.attr, typed.typemap[statement.target.name]
        is_whole = isinstance(target, types.Record) and isinstance(target.typeof(name), types.Integer)
        if is_whole and isinstance(typed.typemap[statement.value.name], types.Float):
            problem = f"{name} starts as a whole number and would stay one; start it as 0.0 or the like"
            raise mistake(hook, problem, statement.loc.line)


def _check_result(hook: Hook, typed: Any, may_be_complex: bool) -> None:
    for statement in _statements(typed):
        if not isinstance(statement, ir.Return):
            continue
        source = next(
            other.value.value.name
            for other in _statements(typed)
            if isinstance(other, ir.Assign) and other.target.name == statement.value.name
        )
        result = typed.typemap[source]
        if not isinstance(result, types.Number):
            raise mistake(hook, f"it must return one number; got {result}", statement.loc.line)
        if isinstance(result, types.Complex) and not may_be_complex:
            problem = f"it must return a real number here; got {result}. Use np.conj, which keeps reals real"
            raise mistake(hook, problem, statement.loc.line)
