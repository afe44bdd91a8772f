"""Selects the episodes and letters of each word search, and submits the resulting machines."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from larl.automata import Dfa, RewardMachine, compute_machine_states, intersection, union
from larl.inference.bounds import SearchBounds
from larl.inference.config import SubsequenceConfig
from larl.inference.outputs import choose_representatives
from larl.inference.problem import Problem
from larl.inference.subsampling import EpisodeMask, Lengths, limit_steps, take_prefixes
from larl.inference.subsequence.letters import Letters, add_disjunctions, build_basic_letters
from larl.inference.subsequence.machines import combine_chains, find_reward_path, generate_machines
from larl.inference.subsequence.words import EDIT_COST, INFINITE_COST, Template, Word, WordSearch


class ChainLearner:
    """Looks for chains of subgoals that lead to the first reward, on a growing set of episodes.

    A positive example is an episode up to its first reward; all shorter prefixes are negative.
    `last_machine` is the last machine tried, which other searches can start from.
    """

    def __init__(
        self, bounds: SearchBounds, episodes: EpisodeMask, hints: Sequence[RewardMachine] = ()
    ) -> None:
        self.last_machine: RewardMachine | None = None
        self._bounds = bounds
        self._problem = problem = bounds.problem
        self._config = problem.config.subsequence
        advised = [find_reward_path(RewardMachine.from_dfa(dfa)) for dfa in problem.advice]
        self._binding = any(advised)
        paths = advised if self._binding else map(find_reward_path, hints)
        self._paths = [path for path in paths if path]
        lengths, is_positive = _truncate_at_first_reward(problem)
        self._lengths, self._is_positive = lengths * episodes, is_positive & episodes
        self._goal_steps = (problem.sample.bounds[:-1] + lengths - 1)[self._is_positive]
        has_positive = self._select_shortest(self._is_positive, 1).any()
        self.is_applicable = has_positive and problem.sample.symbols[self._goal_steps].all()

    def find_conjunction(self, effort: int) -> bool:
        """Submit a chain, or chains that must all be followed. True if the machine fits."""
        selected = self._select_initial(effort)
        for _ in range(self._config.max_refinements):
            letters, words = self._find_words(selected)
            paths = [letters.get_guards(word) for word in words]
            task = words and combine_chains(paths, intersection, self._config.max_product_states)
            if not task:
                return False
            if self._submit_task(task):
                return True
            counterexamples = self._find_counterexamples(task) & ~selected
            if words[-1].covered_negatives.any() or not counterexamples.any():
                return False
            selected |= self._select_shortest(counterexamples, int(selected.sum()))
        return False

    def find_disjunction(self, effort: int) -> bool:
        """Submit alternative chains, each of which covers as many episodes as it can."""
        selected = self._select_initial(effort)
        groups: list[tuple[EpisodeMask, Word]] = []
        uncovered = self._select_shortest(self._is_positive, 1)
        for _ in range(self._config.max_reassignments):
            if not self._assign_episode(groups, uncovered, selected):
                return False
            paths = [self._basic_letters.get_guards(word) for _, word in groups]
            task = combine_chains(paths, union, self._config.max_union_states)
            if task is None:
                return False
            counterexamples = self._find_counterexamples(task)
            if not counterexamples.any():
                return self._submit_task(task)
            selected |= self._select_shortest(counterexamples, self._config.initial_episodes // 4)
            uncovered = self._select_shortest(counterexamples & self._is_positive, 1)
        return False

    def _assign_episode(
        self, groups: list[tuple[EpisodeMask, Word]], new: EpisodeMask, selected: EpisodeMask
    ) -> bool:
        """Renew each group's word, with the new episode in the first group that can take it."""
        for index, (members, _) in enumerate(groups):
            if new.any() and (word := self._find_word(members | new, selected)):
                groups[index], new = (members | new, word), np.zeros_like(new)
            elif word := self._find_word(members, selected):
                groups[index] = members, word
            else:
                return False
        if new.any() and (word := self._find_word(new, selected)):
            groups.append((new, word))
            return True
        return not new.any()

    def _find_word(self, positive: EpisodeMask, selected: EpisodeMask) -> Word | None:
        search = self._build_word_search(positive, selected | positive, self._basic_letters)
        return search.find_nearest(Template(), INFINITE_COST - 1, self._config.beam_width)

    def _build_word_search(
        self, positive: EpisodeMask, selected: EpisodeMask, letters: Letters
    ) -> WordSearch:
        """The selected episodes that are not in `positive` are cut before their reward."""
        lengths = (self._lengths - (self._is_positive & ~positive)) * selected
        sample = take_prefixes(self._problem.sample, lengths, np.lexsort((lengths, ~positive)))
        return WordSearch(sample, int(positive.sum()), letters.holds, letters.costs, self._config)

    def _select_initial(self, effort: int) -> EpisodeMask:
        count, positive = effort * self._config.initial_episodes, self._is_positive
        return self._select_shortest(positive, count) | self._select_shortest(~positive, count)

    def _select_shortest(self, among: EpisodeMask, count: int) -> EpisodeMask:
        episodes = np.flatnonzero(among & (self._lengths > 0))
        order = episodes[np.argsort(self._lengths[episodes], kind="stable")][:count]
        taken = limit_steps(self._lengths, order, self._config.max_steps)
        whole: EpisodeMask = (taken > 0) & (taken == self._lengths)
        return whole

    @cached_property
    def _basic_letters(self) -> Letters:
        return build_basic_letters(self._problem, [guard for path in self._paths for guard in path])

    @cached_property
    def _disjunctive_letters(self) -> Letters | None:
        last_symbols = np.unique(self._problem.sample.symbols[self._goal_steps]).tolist()
        return add_disjunctions(self._problem, self._basic_letters, last_symbols)

    def _find_words(self, selected: EpisodeMask) -> tuple[Letters, list[Word]]:
        """Words that together separate the selected positives from all their proper prefixes."""
        positive = selected & self._is_positive
        search = self._build_word_search(positive, selected, self._basic_letters)
        repair = self._repair_hint(search)
        if repair and (self._binding or repair.cost <= EDIT_COST):
            return self._basic_letters, [repair]
        words = _find_cover(search, int(selected.sum()), self._config)
        # An edit takes about the description length of two subgoals, and the first is expected.
        if repair and 2 * (repair.cost - EDIT_COST) <= _sum_costs(words):
            return self._basic_letters, [repair]
        cost = _sum_costs(words)
        if (len(words) > 1 or cost == INFINITE_COST) and (letters := self._disjunctive_letters):
            search = self._build_word_search(positive, selected, letters)
            if word := search.find_nearest(Template(), cost - 1, 2 * self._config.beam_width):
                return letters, [word]
        return self._basic_letters, words

    def _repair_hint(self, search: WordSearch) -> Word | None:
        """The word nearest to some hint or, at any distance, to some advice."""
        config, guards = self._config, self._basic_letters.guards
        final_cost = INFINITE_COST - 1 if self._binding else EDIT_COST * config.max_edits
        for max_cost in (EDIT_COST, final_cost):
            found = []
            for path in self._paths:
                template = Template([guards.index(guard) for guard in path], self._binding)
                width = config.beam_width + config.beam_width_per_letter * len(path)
                found.append(search.find_nearest(template, max_cost, width))
            if any(found):
                return min(filter(None, found), key=lambda word: word.cost)
        return None

    def _submit_task(self, task: Dfa) -> bool:
        problem = self._problem
        rewards = np.sort(problem.sample.rewards[self._goal_steps])
        middle = np.nan_to_num(rewards[None, len(rewards) // 2])
        reward = float(choose_representatives(middle, middle, problem.tolerance)[0])
        ends = bool((problem.sample.ends[self._goal_steps] == 1).any())
        for machine in generate_machines(task, reward, ends):
            if len(machine.edges) > len(machine) and max(map(len, problem.alphabet)) == 1:
                # A product has edges for events that coincide, which here they never do.
                table = problem.tabulate_machine(machine)
                machine = RewardMachine.from_table(table, problem.alphabet).minimized()
            self.last_machine = machine
            if self._bounds.submit_machine(machine):
                return True
        return False

    def _find_counterexamples(self, task: Dfa) -> EpisodeMask:
        """The episodes in which the task is not first done exactly at the first reward."""
        sample, table = self._problem.sample, self._problem.tabulate_dfa(task)
        last = np.maximum(sample.bounds[:-1] + self._lengths - 1, 0)
        before = compute_machine_states(table.next, sample)[last]
        done = table.accepting[table.next[before, sample.symbols[last]]]
        is_wrong: EpisodeMask = table.accepting[before] | (done != self._is_positive)
        return is_wrong & (self._lengths > 0)


def _truncate_at_first_reward(problem: Problem) -> tuple[Lengths, EpisodeMask]:
    """The steps of each episode to search, and whether the last of them is rewarded.

    Without rewards, a termination counts instead. An unknown reward on a rewarded label might
    be the first one, so the episode is cut before it.
    """
    sample = problem.sample
    goals = problem.rewarded_steps
    goals = goals if len(goals) else np.flatnonzero(sample.ends == 1)
    unknown = np.flatnonzero(np.isnan(sample.rewards))
    unknown = unknown[np.isin(sample.symbols[unknown], sample.symbols[goals])]
    stops, first_goal = sample.bounds[1:].copy(), sample.bounds[1:].copy()
    np.minimum.at(stops, sample.find_episodes(unknown), unknown)
    np.minimum.at(first_goal, sample.find_episodes(goals), goals)
    is_positive = first_goal < stops
    return np.where(is_positive, first_goal + 1, stops) - sample.bounds[:-1], is_positive


def _find_cover(search: WordSearch, episodes: int, config: SubsequenceConfig) -> list[Word]:
    """Greedy set cover: words are added until no negative contains them all, or progress stalls."""
    words: list[Word] = []
    covered_negatives = np.ones(episodes, np.bool_)
    while len(words) < config.max_words and (
        word := search.find_most_selective(covered_negatives, config.beam_width)
    ):
        words.append(word)
        left, before = word.covered_negatives.sum(), covered_negatives.sum()
        if not left or left > (before - left) * config.max_words:
            break
        covered_negatives = word.covered_negatives
    return words


def _sum_costs(words: list[Word]) -> int:
    complete = words and not words[-1].covered_negatives.any()
    return sum(word.cost for word in words) if complete else INFINITE_COST
