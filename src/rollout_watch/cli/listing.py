"""`rules`."""

import msgspec

from rollout_watch.cli.ending import Ending, print_all
from rollout_watch.cli.flags import Format, OptionParser
from rollout_watch.output import printable
from rollout_watch.rules import Rules


def run_rules(parse: OptionParser, output: Format) -> int:
    return Ending(None).run(lambda: _list(parse().rules, output))


def _list(rules: Rules, output: Format) -> int:
    infos = rules.describe()
    if output == "json":
        print_all(msgspec.json.Encoder().encode_lines([info._asdict() for info in infos]))
        return 0
    rows = [("RULE", "SOURCE", "READY WHEN"), *((info.name, info.source, info.description) for info in infos)]
    name_width, source_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    lines = [
        printable(f"{name:{name_width}}  {source:{source_width}}  {when}") for name, source, when in rows
    ]
    print_all("".join(f"{line}\n" for line in lines).encode())
    return 0
