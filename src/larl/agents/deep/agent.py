"""The deep agent: plans on a learned model, and falls back on model-free learning."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from larl.agents.agent import Agent, Transition
from larl.agents.deep.config import DeepConfig
from larl.agents.deep.encoding import ActionCodec
from larl.agents.deep.learner import Learner
from larl.agents.deep.model_free import ModelFreeAgent
from larl.agents.deep.options import resolve_options
from larl.agents.deep.planning.agent import PlanningAgent
from larl.agents.deep.planning.policy import PlanningPolicy
from larl.agents.deep.planning.trainer import ModelTrainer, PriorModel
from larl.agents.deep.policy import DeepPolicy
from larl.agents.deep.state_encoder import StateEncoder, StateEncoderTrainer
from larl.agents.policy import Policy
from larl.arguments import require_choice, require_type
from larl.automata import ZERO_MACHINE, Dfa, Label, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.data.spaces import space_to_json
from larl.errors import LarlError

LEARNERS = "auto", "model-based", "model-free"
_SHARED_OPTIONS = {"device", "verbose"}


class DeepAgent(Agent):
    """Runs one learner at a time on the shared dataset, and switches only between episodes.

    If the incumbent fails its evaluation episodes, the other gets a trial, and replaces it if its
    return is higher. `options` go to SB3, so by default any of them selects the model-free learner.
    """

    def __init__(
        self,
        dataset: TransitionDataset,
        gamma: float,
        seed: int,
        prior: PriorModel | None = None,
        /,
        config: DeepConfig | None = None,
        learner: str | None = None,
        **options: Any,
    ) -> None:
        require_type("config", config, DeepConfig, "a DeepConfig")
        space_to_json(dataset.observation_space)  # rejects a space that could not be saved
        algorithm = "DQN" if ActionCodec(dataset.action_space).discrete_actions else "SAC"
        self._device = resolve_options(algorithm, options)["device"]
        if learner is None:
            learner = "auto" if prior or options.keys() <= _SHARED_OPTIONS else "model-free"
        self._mode = require_choice("learner", learner, LEARNERS)
        self._dataset, self._gamma, self._seed, self._prior = dataset, gamma, seed, prior
        self._config = config = config or DeepConfig()
        self._hypothesis: tuple[RewardMachine, Sequence[Dfa]] = ZERO_MACHINE, ()
        self._create_model_free = partial(ModelFreeAgent, dataset, gamma, seed, config, options)
        self._model_free: ModelFreeAgent | None = None
        self._model_free_steps = self._trial_end_step = 0
        # Steps that precede this agent say nothing about its learners.
        self._next_trial_step = (
            dataset.env_steps and dataset.env_steps + config.fallback.first_trial_step
        )
        self._predicted_badly = False  # at the end of the latest trial
        self._planning = self._create_planning(prior.model.encoder if prior else None)
        self._active: Learner = self._planning
        self._incumbent: Learner = self._planning
        if self._mode == "model-free":
            self._incumbent = self._active = self._model_free = self._create_model_free()

    def restore_policy(self, policy: Policy) -> None:
        if isinstance(policy, DeepPolicy):
            self._incumbent = self._active = self._model_free = self._create_model_free()
            self._model_free.restore_policy(policy)
            self._next_trial_step = self._config.fallback.trial_growth * self._dataset.env_steps
        elif isinstance(policy, PlanningPolicy):
            self._incumbent = self._active = self._planning = self._create_planning(policy.encoder)
            self._planning.trainer.model = policy.model

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        self._hypothesis = machine, advice
        self._planning.set_hypothesis(machine, advice)
        if self._active is not self._planning:
            self._active.set_hypothesis(machine, advice)

    def begin_episode(self, state: int) -> Any:
        if self._mode != "model-free":
            self._select_learner()
        return self._active.begin_episode(state)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> Any:
        if self._active is self._planning and self._planning.trainer.find_obstacle():
            return None
        return self._active.observe_step(state, symbol, reward, terminated, last)

    def learn_transition(self, transition: Transition) -> None:
        self._active.learn_transition(transition)

    def get_policy(self) -> Policy:
        trainer = self._planning.trainer
        can_fit = self._dataset.env_steps and not trainer.find_obstacle()
        if self._incumbent is self._planning and not (trainer.model or can_fit):
            return self._create_model_free().get_policy()
        return self._incumbent.get_policy()

    def has_converged(self) -> bool:
        return self._active is self._incumbent and self._active.has_converged()

    def describe_convergence(self) -> str:
        return self._incumbent.describe_convergence()

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._active.pop_unrewarded_advice()

    def _select_learner(self) -> None:
        trainer, config = self._planning.trainer, self._config.fallback
        if obstacle := trainer.find_obstacle():
            if self._mode == "model-based":
                raise LarlError(f'No world model can be fitted: {obstacle}. Use learner="auto".')
            if self._active is self._planning:
                self._activate_model_free()
            self._mode, self._incumbent = "model-free", self._active
        if self._mode != "auto":
            return
        trainer.update_model()
        step = self._dataset.env_steps
        predicts_badly = trainer.held_out_error > config.max_held_out_error
        if self._active is not self._incumbent:
            if step >= self._trial_end_step:
                self._finish_trial(predicts_badly)
        elif self._is_trial_due(predicts_badly):
            duration = max(config.min_trial_steps, int(config.trial_fraction * step))
            self._trial_end_step = step + duration
            self._switch_learner()
            self._active.history.clear_episodes()

    def _is_trial_due(self, predicts_badly: bool) -> bool:
        config, step = self._config.fallback, self._dataset.env_steps
        if (success_rate := self._incumbent.history.success_rate) >= config.min_success_rate:
            return False
        if self._incumbent is self._planning:
            first_step = config.min_trial_steps if predicts_badly else config.first_trial_step
            is_suspect = predicts_badly or bool(self._dataset.reward.array.any())
            return is_suspect and step >= max(first_step, self._next_trial_step)
        has_improved = self._predicted_badly and not predicts_badly
        return step >= self._next_trial_step or (has_improved and not success_rate)

    def _finish_trial(self, predicts_badly: bool) -> None:
        """Where neither has a higher return, the model is used unless it predicts badly."""
        assert self._model_free is not None
        comparison = self._model_free.history.compare_returns(self._planning.history)
        is_model_free = comparison > 0 or (comparison == 0 and predicts_badly)
        if is_model_free == (self._active is self._planning):
            self._switch_learner()
        self._incumbent, self._predicted_badly = self._active, predicts_badly
        self._next_trial_step = self._config.fallback.trial_growth * self._dataset.env_steps

    def _switch_learner(self) -> None:
        if self._active is self._planning:
            self._activate_model_free()
        else:
            self._active, self._model_free_steps = self._planning, self._dataset.env_steps

    def _activate_model_free(self) -> None:
        """A new learner indexes all steps, and makes the updates that the previous one missed."""
        previous = self._model_free
        self._active = self._model_free = agent = self._create_model_free()
        if previous is not None:
            agent.restore_policy(previous.get_policy())
        if self._incumbent is previous:
            self._incumbent = agent
        agent.set_hypothesis(*self._hypothesis)
        agent.replay_steps(self._model_free_steps)

    def _create_planning(self, encoder: StateEncoder | None) -> PlanningAgent:
        dataset, seed, config = self._dataset, self._seed, self._config
        encoders = StateEncoderTrainer(dataset, seed, self._device, encoder)
        trainer = ModelTrainer(dataset, encoders, seed, config.planning, self._prior)
        return PlanningAgent(trainer, self._gamma, seed, config)
