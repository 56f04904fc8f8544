"""The OpenAPI document as one page of HTML, with no script and nothing from other hosts."""

import json
import re
from html import escape
from typing import Any

Json = dict[str, Any]

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --tint: #8881; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: auto; padding: 1rem; }
a { color: light-dark(#0b57d0, #a8c7fa); }
h2 { margin-top: 2.5rem; } h3, p, li { overflow-wrap: anywhere; } h4 { margin: 1rem 0 .25rem; }
section { border-top: 1px solid var(--line); padding-bottom: 1rem; overflow-x: auto; }
code, pre { font: .9em ui-monospace, monospace; } pre { background: var(--tint); padding: .75rem; }
table { border-collapse: collapse; width: 100%; } small { opacity: .75; }
td { border-top: 1px solid var(--line); padding: .3rem 1rem .3rem 0; vertical-align: top; }
td:first-child, td:nth-child(2) { width: 22%; }
"""
_BOUNDS = {
    "minimum": "from {}",
    "exclusiveMinimum": "above {}",
    "maximum": "up to {}",
    "maxItems": "at most {} items",
    "maxLength": "at most {} characters",
    "default": "default {}",
}


def render(document: Json) -> str:
    routes = [
        (f"{method.upper()} {path}", operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    contents = "".join(
        f'<li><a href="#{each["operationId"]}"><code>{escape(route)}</code></a> {each["summary"]}'
        for route, each in routes
    )
    shapes = "".join(
        f'<section id="{name}"><h3>{name}</h3>{_shape(schema)}</section>'
        for name, schema in document["components"]["schemas"].items()
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>papertag API</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{_STYLE}</style><h1>papertag API</h1>{_prose(document['info'])}"
        f'<p>For programs: <a href="openapi.json">openapi.json</a></p><ul>{contents}</ul>'
        f"<h2>Routes</h2>{''.join(_route(*route) for route in routes)}<h2>Shapes</h2>{shapes}"
    )


def _route(route: str, operation: Json) -> str:
    parts = [f"<h3><code>{escape(route)}</code></h3>", _prose(operation)]
    if parameters := operation.get("parameters"):
        rows = (_row(each["name"], each["schema"], each["required"]) for each in parameters)
        parts.append(f"<h4>In the URL</h4><table>{''.join(rows)}</table>")
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        parts.append(f"<h4>Body <small>{media_type}</small></h4>{_shape(content['schema'])}")
    answer = operation["responses"]["200"]["content"]["application/json"]["schema"]
    parts.append(f"<h4>Answer</h4>{_shape(answer)}")
    return f'<section id="{operation["operationId"]}">{"".join(parts)}</section>'


def _shape(schema: Json) -> str:
    if "properties" not in schema:
        return _type(schema)
    required = schema.get("required", ())
    rows = (_row(name, own, name in required) for name, own in schema["properties"].items())
    examples = (f"<pre>{escape(json.dumps(each))}</pre>" for each in schema.get("examples", ()))
    return f"{_prose(schema)}<table>{''.join(rows)}</table>{''.join(examples)}"


def _row(name: str, schema: Json, required: bool) -> str:
    facts = schema | schema.get("anyOf", [{}])[0]
    notes = ["required"] * required + [
        words.format(json.dumps(facts[key]).removesuffix(".0"))
        for key, words in _BOUNDS.items()
        if key in facts
    ]
    meaning = f"{_inline(schema.get('description', ''))} <small>{escape(', '.join(notes))}</small>"
    return f"<tr><td><code>{escape(name)}</code><td>{_type(schema)}<td>{meaning}"


def _type(schema: Json) -> str:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    return f"list of {_type(schema['items'])}" if "items" in schema else schema.get("type", "any")


def _prose(described: Json) -> str:
    paragraphs = filter(None, described.get("description", "").split("\n\n"))
    return "".join(f"<p>{_inline(paragraph)}</p>" for paragraph in paragraphs)


def _inline(text: str) -> str:
    return re.sub("`(.+?)`", r"<code>\1</code>", escape(text))
