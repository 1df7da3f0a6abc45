"""Answers to queries from a frame in format 1, which keys them by their text."""

import re

_OPTION = re.compile(r" OPTION \([^()]*\)$")
_NAMED_COLUMNS = re.compile(r"SELECT (\w+(?:, \w+)*) FROM (\w+)")


def query_key(query):
    return _OPTION.sub("", query)


def recorded_answer(sql, query):
    """The answer to a query. One that names columns can be answered from a recorded `SELECT *`."""
    key = query_key(query)
    answer = sql.get(key)
    if answer is None and (named := _NAMED_COLUMNS.fullmatch(key)):
        answer = sql.get(f"SELECT * FROM {named[2]}")
        if answer is not None and "rows" in answer:
            answer = _project(answer, named[1].split(", "))
    return answer or _error("this query was not recorded")


def _project(answer, wanted):
    names = [name for name, _ in answer["columns"]]
    if missing := [name for name in wanted if name not in names]:
        return _error(f"column with name {missing[0]} not found")
    places = [names.index(name) for name in wanted]
    rows = [[row[place] for place in places] for row in answer["rows"]]
    return {"columns": [answer["columns"][place] for place in places], "rows": rows}


def _error(message):
    return {"error": {"sqlstate": "XX000", "message": message}}
