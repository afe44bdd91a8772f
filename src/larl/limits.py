"""How large an input may be. Past a limit it is refused at once; docs/limits.md gives the table."""

MAX_FILE_BYTES = 2_000_000_000
MAX_DOCUMENT_CHARACTERS = 20_000_000
MAX_LINE_CHARACTERS = 100_000_000
MAX_STEPS = 100_000_000

MAX_FORMULA_CHARACTERS = 1_000_000
MAX_NESTING = 100
MAX_PROPOSITIONS = 10_000
MAX_STATES = 100_000
MAX_TABLE_CELLS = 50_000_000

# Elementary operations on decision diagrams in one product, comparison or LTLf translation.
MAX_SYMBOLIC_WORK = 1_000_000
MAX_PRODUCT_STATES = 1_000_000

MAX_DRAWN_STATES = 200
MAX_DRAWN_EDGES = 600
