"""State diagrams, as Graphviz source and as images."""

import os
import re
import textwrap
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

lazy import pygraphviz

from larl.automata.formats.listing import format_reward
from larl.automata.graph import Edge, TransitionGraph
from larl.automata.labels import quote_name
from larl.automata.symbolic.diagrams import FALSE_NODE, DiagramManager
from larl.errors import LarlError


@dataclass(frozen=True)
class DrawingConfig:
    max_states: int = 200
    max_edges: int = 600
    # The layered layout is more readable, but takes minutes on a large graph that is not a tree.
    max_layered_edges: int = 120
    max_layered_cycles: int = 3
    line_length: int = 28
    max_text_length: int = 400


# Near the start of every file, so that `check_output_path` recognizes an earlier output.
IMAGE_MARKER = "larl_automaton"
_CONFIG = DrawingConfig()
_TEXT_COLOR, _MUTED_COLOR = "#1f2937", "#6b7280"
_POSITIVE_COLOR, _NEGATIVE_COLOR = "#15803d", "#b91c1c"
_FONT = "Helvetica,Arial,sans-serif"
_LAYERED_LAYOUT = "graph [rankdir=LR, nodesep=0.3, ranksep=0.3];"
_FORCE_LAYOUT = 'graph [layout=neato, overlap=false, sep="+16"]; edge [len=4];'
_TEXT_STYLE = f'color="{_TEXT_COLOR}", fontcolor="{_TEXT_COLOR}", fontname="{_FONT}"'
_STYLE = [
    'graph [bgcolor="white", pad=0.15];',
    f'node [shape=box, style="rounded,filled", fillcolor="#eef2ff", {_TEXT_STYLE}, '
    "fontsize=12, width=0.5, height=0.42];",
    f"edge [{_TEXT_STYLE}, fontsize=11, arrowsize=0.7];",
]
_ACCEPTING = ', peripheries=2, fillcolor="#dcfce7"'
_graphviz_lock = threading.Lock()


def format_dot(automaton: TransitionGraph) -> str:
    """Names appear only inside escaped labels, never as identifiers."""
    nodes = {state: f"s{row}" for row, state in enumerate(automaton.states)}
    edge_count = sum(edge.next_state != edge.source for edge in automaton.edges)
    cycle_rank = edge_count - len(automaton) + 1
    is_layered = edge_count <= _CONFIG.max_layered_edges or cycle_rank <= _CONFIG.max_layered_cycles
    lines = [_LAYERED_LAYOUT if is_layered else _FORCE_LAYOUT, *_STYLE]
    lines += ['entry [shape=point, width=0.06, style=invis, label=""];']
    for state, node in nodes.items():
        name = state if state.strip() and state.isprintable() else quote_name(state)
        style = _ACCEPTING if state in automaton.accepting else ""
        lines.append(f"{node} [label={_format_label(name)}{style}];")
    lines.append("entry -> s0;")
    for state, edges in automaton.outgoing.items():
        lines += _format_edges(nodes[state], edges, nodes)
    return (
        f'digraph {{\n  class="{IMAGE_MARKER}";\n'
        + "".join(f"  {line}\n" for line in lines)
        + "}\n"
    )


def _format_edges(source: str, edges: list[Edge], nodes: dict[str, str]) -> Iterator[str]:
    """Each terminating edge has its own end node, which avoids edge crossings."""
    numbered = _has_overlapping_guards(edges)
    for priority, edge in enumerate(edges, 1):
        color = (
            _POSITIVE_COLOR
            if edge.reward > 0
            else _NEGATIVE_COLOR
            if edge.reward < 0
            else _TEXT_COLOR
        )
        if edge.target is None:
            target, color = f"{source}_end{priority}", color if edge.reward else _MUTED_COLOR
            yield (
                f'{target} [label="end", style=rounded, color="{color}", fontcolor="{color}", '
                "fontsize=10, width=0.4, height=0.26, margin=0.04];"
            )
        else:
            target = nodes[edge.target]
        texts = [f"({priority}) {edge.when}" if numbered else str(edge.when)]
        style = f', color="{color}", fontcolor="{color}"' if color != _TEXT_COLOR else ""
        if edge.reward:
            texts.append(f"reward {format_reward(edge.reward)}")
            style += ", penwidth=1.8"
        # Graphviz straightens heavy edges, so unrewarded terminations move off the main axis.
        weight = "" if edge.target is None and not edge.reward else ", weight=4"
        yield f"{source} -> {target} [label={_format_label(*texts)}{style}{weight}];"


def _has_overlapping_guards(edges: list[Edge]) -> bool:
    """Return whether two guards that share a proposition, or have none, hold on one label.

    Any two guards over different names can hold together; numbering those would number everything.
    """
    mentions = [name for edge in edges for name in edge.when.list_propositions()]
    names = [edge.when.names for edge in edges]
    if len(edges) < 2 or (all(names) and sum(map(len, names)) == len(set(mentions))):
        return False
    manager, taken = DiagramManager(mentions), FALSE_NODE
    for edge in edges:
        condition = manager.encode_guard(edge.when)
        if manager.apply_and(condition, taken) != FALSE_NODE:
            return True
        taken = manager.apply_or(condition, taken)
    return False


def _format_label(*texts: str) -> str:
    lines, limit, width = [], _CONFIG.max_text_length, _CONFIG.line_length
    for text in texts:
        short = text[:limit] + ("..." if len(text) > limit else "")
        lines += textwrap.wrap(short, width, break_long_words=False, break_on_hyphens=False)
    # Graphviz expands backslash codes and HTML entities, even in plain labels.
    escaped = (re.sub(r"&(?=[\w#])", "&amp;", re.sub(r'[\\"]', r"\\\g<0>", line)) for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def can_draw(automaton: TransitionGraph) -> bool:
    """Return whether `automaton` is within the size limits of a rendered diagram."""
    return len(automaton) <= _CONFIG.max_states and len(automaton.edges) <= _CONFIG.max_edges


def render_image(
    automaton: TransitionGraph,
    image_format: str,
    active_state: str | None = None,
    direction: str = "LR",
) -> bytes:
    """`image_format` is "svg" or "png". `active_state` is highlighted."""
    if not can_draw(automaton):
        raise LarlError(
            f"{len(automaton):,} states and {len(automaton.edges):,} edges are too many to draw; "
            f"the limits are {_CONFIG.max_states} and {_CONFIG.max_edges}. "
            "Save it as .dot or .json instead."
        )
    graph = pygraphviz.AGraph(string=format_dot(automaton))
    graph.graph_attr["rankdir"] = direction
    for edge in graph.edges() if direction == "TB" else ():  # A label would touch its edge.
        edge.attr["label"] = "  " + (edge.attr["label"] or "").replace("\\n", "\\n  ")
    if active_state is not None:
        node = graph.get_node(f"s{automaton.states.index(active_state)}")
        node.attr.update(fillcolor="#2563eb", fontcolor="white")
    if image_format == "png":
        graph.graph_attr.update(dpi=144, size="40,40")
    with _graphviz_lock, _suppress_native_stderr():
        image = bytes(graph.draw(format=image_format, prog="dot"))
    return _add_png_marker(image) if image_format == "png" else image


def _add_png_marker(image: bytes) -> bytes:
    """Insert a tEXt chunk after the signature and the IHDR chunk, which take 33 bytes."""
    text = b"Comment\0" + IMAGE_MARKER.encode()
    chunk = len(text).to_bytes(4) + b"tEXt" + text + zlib.crc32(b"tEXt" + text).to_bytes(4)
    return image[:33] + chunk + image[33:]


@contextmanager
def _suppress_native_stderr() -> Iterator[None]:
    """pygraphviz bundles an old Fontconfig, which warns about the settings of newer systems."""
    standard_error = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def render_svg(automaton: TransitionGraph) -> str:
    """Return the `<svg>` element, which is valid both as a file and inline in HTML."""
    document = render_image(automaton, "svg").decode()
    # The titles are Graphviz's identifiers, which a browser would show as tooltips.
    return re.sub(r"<title>[^<]*</title>\n?", "", document[document.index("<svg") :])
