"""The successive hypotheses of a run, each with the episode that refuted it."""

from dataclasses import dataclass

from larl.automata import ZERO_MACHINE, Label, RewardMachine, Sample
from larl.training.run import Run


@dataclass(frozen=True)
class Refutation:
    episode: int
    labels: list[Label]  # up to the mispredicted step
    predicted: tuple[float, bool]  # (reward, terminated)
    observed: tuple[float, bool]


@dataclass
class Hypothesis:
    step: int
    machine: RewardMachine
    refutation: Refutation | None = None


def list_hypotheses(run: Run) -> list[Hypothesis]:
    sample = run.history.to_sample()
    hypotheses = [Hypothesis(0, ZERO_MACHINE)]
    for event in run.events:
        if event.kind == "hypothesis":
            if location := event.data.get("refuted_by"):
                previous = hypotheses[-1]
                previous.refutation = _make_refutation(
                    previous.machine, sample, location["episode"], location["step"]
                )
            machine = RewardMachine.from_json(event.data["machine"])
            hypotheses.append(Hypothesis(event.step, machine))
    # A hypothesis inferred index step 0 replaces the zero machine before it is used.
    return hypotheses[1:] if len(hypotheses) > 1 and hypotheses[1].step == 0 else hypotheses


def _make_refutation(machine: RewardMachine, sample: Sample, episode: int, step: int) -> Refutation:
    labels = sample.get_labels(episode, step + 1)
    state, reward, terminated = machine.initial, 0.0, False
    for label in labels:
        state, reward, terminated = machine.step(state, label)
    index = sample.bounds[episode] + step
    observed = float(sample.rewards[index]), bool(sample.ends[index])
    return Refutation(episode, labels, (reward, terminated), observed)
