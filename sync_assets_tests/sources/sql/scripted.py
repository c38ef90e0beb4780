"""Scripted answers for a TDS server, which Microsoft's own drivers connect to."""

from dataclasses import dataclass, field

from pysqlbridge.tds.result import Column, Integer, NVarChar, QueryError, QueryResult
from sqlalchemy import URL


def result(*rows):
    kinds = (
        [NVarChar(200) if isinstance(value, str) else Integer(4) for value in rows[0]]
        if rows
        else [Integer(4)]
    )
    return QueryResult([Column(f"c{i}", kind) for i, kind in enumerate(kinds)], list(rows))


@dataclass
class Script:
    """Answers each statement by the first phrase that it contains."""

    url: URL | None = None
    heard: list = field(default_factory=list)
    answers: dict = field(default_factory=dict)

    def __call__(self, query):
        prepared = query.procedure == "sp_prep_exec"
        sql = query.arguments[2] if prepared else query.sql
        self.heard.append((sql, query.arguments[3:] if prepared else [], query.session))
        answer = next((a for phrase, a in self.answers.items() if phrase in sql), QueryResult([], []))
        answer = answer(sql) if callable(answer) else answer
        if isinstance(answer, QueryError):
            raise answer
        return answer

    def prefer(self, answers):
        """Puts these phrases before all others."""
        self.answers = answers | self.answers | answers

    def table(self, columns, rows, *, snapshots=1, in_memory=0):
        """`columns` are name, type, bytes and scale; the first is the primary key."""
        described = [
            (7, name, t, t, size, 0, scale, 1, "Latin1_General_CI_AS", 2) for name, t, size, scale in columns
        ]
        self.answers |= {
            "FROM sys.tables": result((7, "dbo", "T", 0, 1)),
            "FROM sys.indexes": result((7, 1, 1, 1, columns[0][0])),
            "FROM sys.columns": result(*described),
            "FROM sys.databases": result((snapshots, 0, in_memory)),
            "FROM [dbo].[T]": rows,
        }

    def clock(self, oldest, updateability="READ_WRITE", edition=3):
        self.table([("id", "int", 4, 0)], result(), snapshots=0)
        now = ("2026-11-01T07:45:00.1234567", -360, updateability, -1, edition, "sync")
        self.answers |= {"SYSUTCDATETIME": result(now), "FROM sys.dm_tran_active_transactions": oldest}
