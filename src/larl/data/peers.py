"""Episodes that other actors are running at the same time, as in a vector environment."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from larl.automata import Label

ROW_COLUMNS = "state", "action", "next_state", "symbol", "reward", "terminated"


@dataclass(eq=False)
class PeerEpisode:
    actor: object
    alphabet: Sequence[Label] = ()
    """The list that its symbols index. Relabeling replaces a dataset's list."""
    index: int | None = None
    """Its index in the run's dataset, once that is known."""
    rows: list[tuple[int, int, int, int, float, bool]] = field(default_factory=list)


@dataclass(eq=False)
class PeerView:
    """The other actors' episodes that one actor's dataset does not hold yet."""

    episodes: list[PeerEpisode] = field(default_factory=list)
    """One list for all actors. The `actor` of an episode is that actor's view."""
    action_indices: Sequence[int] = ()
    """By action index of the run's dataset, the index in this actor's."""
    imported_count: int = 0
    """The number of the run's episodes that this actor's dataset holds."""

    def list_episodes(self, alphabet: Sequence[Label]) -> list[PeerEpisode]:
        return [
            episode
            for episode in self.episodes
            if episode.actor is not self and episode.alphabet is alphabet
            if episode.index is None or episode.index >= self.imported_count
        ]
