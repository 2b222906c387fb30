"""After Run All, each cell of a notebook can be run again, and reads what it read at first."""

import ast
import symtable

import nbformat
import pytest

from zslkit import files


def globals_read(table):
    own = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(globals_read, table.get_children()))


def set_and_needed(source):
    """The variables that a cell sets, and those that it reads before it has set them."""
    made, needed = set(), set()
    for statement in ast.parse(source).body:
        table = symtable.symtable(ast.unparse(statement), "cell", "exec")
        own = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
        is_block = isinstance(statement, ast.For | ast.If | ast.With | ast.FunctionDef)
        needed |= globals_read(table) - made - (own if is_block else set())
        made |= own
    return made, needed


def overwritten(sources):
    """Each variable that a cell takes from an earlier one, and that it or a later one sets."""
    cells = list(map(set_and_needed, sources))
    return {
        name
        for number, (_, needed) in enumerate(cells)
        for name in needed
        if any(name in made for made, _ in cells[:number])
        if any(name in made for made, _ in cells[number:])
    }


def test_the_check_finds_a_variable_that_a_later_cell_replaces():
    assert overwritten(["K = 1; y = 2", "print(K, y)", "for K in [3]: print(K)"]) == {"K"}


@pytest.mark.parametrize(
    "path", sorted(files.shipped("notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_no_cell_replaces_a_variable_that_an_earlier_cell_reads(path):
    cells = nbformat.read(path, as_version=4).cells
    assert overwritten([cell.source for cell in cells if cell.cell_type == "code"]) == set()
