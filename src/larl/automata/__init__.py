"""Guards, DFAs, reward machines and traces, with their algorithms and file formats."""

from larl.automata.automaton import Automaton
from larl.automata.checks import (
    Counterexample,
    compute_machine_states,
    first_mismatches,
    shortest_refutation,
)
from larl.automata.dfa import Dfa
from larl.automata.formats.writing import write_traces
from larl.automata.formula import Guard
from larl.automata.graph import Edge
from larl.automata.labels import (
    EMPTY,
    Label,
    format_label,
    format_labels,
    normalize_label,
    quote_name,
)
from larl.automata.logs.fields import ColumnMapping, parse_column_options
from larl.automata.logs.step_table import StepTable
from larl.automata.machine import ZERO_MACHINE, RewardMachine, tabulate_product
from larl.automata.nfa import Nfa
from larl.automata.overwriting import check_output_path
from larl.automata.parsing import parse_guard
from larl.automata.products import intersection, union
from larl.automata.reading import (
    SampleSource,
    TableSource,
    read_file,
    read_sample,
    read_step_table,
)
from larl.automata.rewards import is_same_reward
from larl.automata.sample import UNKNOWN, Sample
from larl.automata.tables import DfaTable, MachineTable
from larl.automata.trace import Trace
from larl.automata.witnesses import (
    difference,
    episode_length_bound,
    incompatibility,
    shortest_accepted,
)

__all__ = [
    "EMPTY",
    "UNKNOWN",
    "ZERO_MACHINE",
    "Automaton",
    "ColumnMapping",
    "Counterexample",
    "Dfa",
    "DfaTable",
    "Edge",
    "Guard",
    "Label",
    "MachineTable",
    "Nfa",
    "RewardMachine",
    "Sample",
    "SampleSource",
    "StepTable",
    "TableSource",
    "Trace",
    "check_output_path",
    "compute_machine_states",
    "difference",
    "episode_length_bound",
    "first_mismatches",
    "format_label",
    "format_labels",
    "incompatibility",
    "intersection",
    "is_same_reward",
    "normalize_label",
    "parse_column_options",
    "parse_guard",
    "quote_name",
    "read_file",
    "read_sample",
    "read_step_table",
    "shortest_accepted",
    "shortest_refutation",
    "tabulate_product",
    "union",
    "write_traces",
]
