import re

from rich.cells import cell_len


class Terminal:
    """Just enough of a terminal. It fails on any other escape, on wrapping, and on a move off the screen."""

    def __init__(self, columns=80, rows=24):
        self.columns, self.rows = columns, rows
        self._lines, self._row, self._column = [""], 0, 0

    def size(self):
        return self.columns, self.rows

    def write(self, data, *, may_wrap=False):
        for token in re.findall(r"\x1b\[\d*[ABJKm]|[\r\n\x1b]|[^\r\n\x1b]+", data.decode()):
            line = self._lines[self._row]
            if token in "\r\n":
                self._column = 0
                self._move(token == "\n")
            elif not token.startswith("\x1b["):
                assert token.isprintable()
                end = self._column + len(token)
                self._lines[self._row], self._column = line[: self._column] + token + line[end:], end
                assert may_wrap or cell_len(self._lines[self._row][:end]) < self.columns
            elif token[-1] in "AB":
                self._move(int(token[2:-1] or 1) * (1 if token[-1] == "B" else -1))
            elif token[-1] in "JK":
                self._lines[self._row] = line[: self._column]
                if token[-1] == "J":
                    del self._lines[self._row + 1 :]

    def _move(self, rows):
        assert -rows < self.rows
        self._row += rows
        assert self._row >= 0
        self._lines += [""] * (self._row + 1 - len(self._lines))

    @property
    def lines(self):
        return [line.rstrip() for line in "\n".join(self._lines).rstrip().splitlines()]
