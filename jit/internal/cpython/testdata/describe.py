"""Prints what CPython itself says of each function in some modules of its library, as lines of JSON."""
import argparse
import asyncio.base_events
import dataclasses
import dis
import json
import sys
import typing


def describe(code):
    table = code.co_lnotab if sys.version_info < (3, 10) else code.co_linetable
    print(json.dumps({
        "Minor": sys.version_info.minor, "File": code.co_filename, "Name": code.co_name, "FirstLine": code.co_firstlineno,
        "Qualified": getattr(code, "co_qualname", ""), "Table": list(table),
        "Starts": [start for start in dis.findlinestarts(code) if start[1]],
    }))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            describe(constant)


for module in argparse, asyncio.base_events, dataclasses, typing:
    with open(module.__file__, "rb") as source:
        describe(compile(source.read(), module.__file__, "exec"))
