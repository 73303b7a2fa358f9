"""The arguments of our own targets, read from their source. Importing one takes seconds, too long for a slip."""

import ast
from pathlib import Path

import mdlbench


def _source_of(target: str) -> Path | None:
    package, *folders, name = target.split(".")
    if package != "mdlbench":
        return None
    folders = folders or mdlbench.HOMES.get(name, "").split(".")
    paths = (Path(root, *folders[:-1], f"{folders[-1]}.py") for root in mdlbench.__path__)
    return next(filter(Path.is_file, paths), None)


def _called(name: str, module: ast.Module) -> ast.FunctionDef | None:
    """The function of this name, or the `__init__` of the class, if this module has it."""
    node = next((node for node in module.body if getattr(node, "name", None) == name), None)
    if getattr(node, "decorator_list", None):  # which may change the arguments
        return None
    if isinstance(node, ast.ClassDef):
        own = (each for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "__init__")
        return next(own, None) or (_called(ast.unparse(node.bases[0]), module) if node.bases else None)
    return node if isinstance(node, ast.FunctionDef) else None


def written_arguments(target: str) -> list[str] | None:
    """The keywords that a target names; or None, if only importing it would tell."""
    path = _source_of(target) if "." in target else None
    function = path and _called(target.rpartition(".")[2], ast.parse(path.read_bytes()))
    if not function:
        return None
    return [each.arg for each in (*function.args.args, *function.args.kwonlyargs) if each.arg != "self"]
