PYTHON ?= python3
BIN := .venv/bin
HEAVY := deep or local or server or cluster or browser or install

.PHONY: demo test lint

demo: .venv/core-installed
	$(BIN)/larl train traffic-1
	$(BIN)/larl train traffic-2
	$(BIN)/larl train MiniGrid-DoorKey-8x8-v0 --steps 3000

test: .venv/test-installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "not ($(HEAVY))"

# Type checking reads the extras' sources, so this installs them all.
lint: .venv/all-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.PHONY: test-extras
test-extras: .venv/all-installed
	.ci/model-server
	$(BIN)/pytest -q -m "$(HEAVY)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[minigrid]"
	touch $@

.venv/test-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

.venv/all-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test,dev,deep,mujoco,local,cluster]"
	touch $@
