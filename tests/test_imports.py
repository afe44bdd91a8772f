from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_cycle():
    """Deferred and type-checking imports count too."""
    graph = grimp.build_graph("larl", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("larl.automata.machine") < order.index("larl.training.train")
