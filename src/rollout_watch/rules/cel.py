"""CEL expressions over an object's top-level fields, as Flux writes them."""

import re
from typing import Any

from rollout_watch.base.model import Json, Verdict
from rollout_watch.rules.checks import Answer
from rollout_watch.rules.fields import entries, one_line, section, text
from rollout_watch.rules.verdicts import lagging, lagging_condition

_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_VARIABLE = re.compile(r"(?<![\w.?])[A-Za-z_]\w*\b(?!\s*\()|(?<=[^.]\?)[A-Za-z_]\w*\b(?!\s*\()")
_RESERVED = frozenset(
    "true false null in int uint double bool string bytes list map null_type "  # noqa: SIM905
    "optional math cel base64 strings lists sets".split()
)
_ALL_OF_ONE_TYPE = re.compile(
    r"""(\.filter\(\s*\w+\s*,\s*\w+\.type\s*==\s*['"][^'"]*['"]\s*\)\s*)\.all(\([^()]*)"""
)
_IS_TRUE = re.compile(r"""==\s*['"]True['"]""")


def _requiring_conditions(source: str, bad_news: bool) -> str:
    """Make `filter(e, e.type == 'X').all(...)` false, not true, while there is no condition X.

    Good news that only rules something out, such as Degraded being False, still holds then.
    """
    return _ALL_OF_ONE_TYPE.sub(
        lambda call: f"{call[1]}.exists{call[2]}" if bad_news or _IS_TRUE.search(call[2]) else call[0], source
    )


class CelCheck:
    """Raises ValueError when the expression is bad or CEL is not installed."""

    def __init__(self, source: str, bad_news: bool = False) -> None:
        try:
            from cel_expr_python import cel
            from cel_expr_python.ext import ext_bindings, ext_encoders, ext_math, ext_optional, ext_strings
        except ImportError:
            raise ValueError(
                "CEL needs the extra rollout-watch[cel]: in a clone, pip install '.[cel]'"
            ) from None
        self._source = one_line(source)
        self._types = cel.Type
        self._literals = {literal[1:-1] for literal in _STRING.findall(source)}
        # Any top-level field may be a variable. Declaring the names in use keeps the type checker on.
        self._variables = set(_VARIABLE.findall(_STRING.sub('""', source))) - _RESERVED
        self._environment = cel.NewEnv(
            # The sets extension has no Python module, and can only be named.
            config=cel.NewEnvConfigFromYaml("extensions: [{name: sets}]"),
            variables=dict.fromkeys(self._variables, cel.Type.DYN),
            extensions=[
                ext_bindings.ExtBindings(),
                ext_encoders.ExtEncoders(),
                ext_math.ExtMath(),
                ext_optional.ExtOptional(),
                ext_strings.ExtStrings(),
            ],
        )
        try:
            # As written first, so that an error's column is the author's.
            self._environment.compile(source)
            self._program = self._environment.compile(_requiring_conditions(source, bad_news))
        except Exception as error:
            raise ValueError(f"bad CEL: {_first_line(error)}") from None
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError("bad CEL: the expression must give true or false")

    def ask(self, obj: Json) -> Answer:
        stale = self._stale(obj) if self._variables & {"status", "self"} else None
        scope = {**obj, "self": obj}
        result = self._program.eval(data={name: scope[name] for name in self._variables if name in scope})
        # An error comes back as a value, and a truthy one.
        if result.type() == self._types.BOOL:
            holds = bool(result.value())
            return Answer(
                holds, f"{self._source} is {'true' if holds else 'false'}", stale, ".all(" in self._source
            )
        problem = _first_line(result.value()) if result.type() == self._types.ERROR else "not true or false"
        return Answer(None, f"{self._source} cannot be evaluated: {problem}", stale)

    def _stale(self, obj: Json) -> Verdict | None:
        """Whether the status, or a condition that the expression names, describes an older spec."""
        status = section(obj, "status")
        named = (each for each in entries(status, "conditions") if text(each, "type") in self._literals)
        latest = {text(condition, "type"): condition for condition in named}
        behind = (lagging_condition(obj, condition) for condition in latest.values())
        return lagging(obj, status) or next(filter(None, behind), None)


def _first_line(error: Any) -> str:
    line = str(error).strip().partition("\n")[0]
    return one_line(re.sub(r"^(?:[A-Z_]+: )+(?:<input>:)?", "", line))
