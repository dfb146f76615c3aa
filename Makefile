PACKAGES := core analytic models validation workflow
BIN := .venv/bin
INSTALL := PYTHONWARNINGS=ignore $(BIN)/python -m pip install -q --config-settings editable_mode=strict
# The editable install links each source file, so it is renewed when the list of files changes.
LINKED := .venv/linked-$(firstword $(shell find $(PACKAGES) -type f -not -name '*.pyc' | sort | cksum))

.PHONY: setup demo test lint notebooks bench adapters

setup: $(LINKED)

demo: setup
	$(BIN)/veribayes fit hierarchical-binomial core/datasets/rat_tumours.csv \
		--successes tumours --trials rats --groups experiment

test: setup
	$(BIN)/pytest -q -n 2 --pyargs veribayes tests README.md docs

adapters: .venv-adapters/installed
	for sampler in numpyro blackjax emcee; do \
		.venv-adapters/bin/veribayes suite $$sampler --targets easy --seed 1 || exit; \
	done

notebooks: setup
	$(BIN)/python notebooks/run.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p veribayes
	$(BIN)/lint-imports

# Writes every measured table into the manual. ONLY="timed" or ONLY="audit" chooses some.
bench: setup .venv-adapters/installed
	$(INSTALL) -c constraints.txt -e '.[bench]'
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	@for python in $(PYTHON) python3.13 python3.12 python3 python3.14 \
		$$(ls -dr "$$(pyenv root 2>/dev/null)"/versions/3.*/bin/python 2>/dev/null) \
		$$(uv python find '>=3.12' 2>/dev/null); do \
		if "$$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then \
			exec "$$python" -m venv .venv; \
		fi; \
	done; \
	echo "veribayes needs Python 3.12 or newer. Install one, or name it: make PYTHON=..." >&2; exit 1

# NumPyro, BlackJAX and emcee bring JAX with them, so they get an environment of their own.
.venv-adapters/installed: $(LINKED)
	$(BIN)/python -m venv .venv-adapters
	.venv-adapters/bin/python -m pip install -q --config-settings editable_mode=strict \
		-c constraints.txt -e '.[numpyro,blackjax,emcee]'
	touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -c constraints.txt -e '.[dev]'
	rm -f .venv/linked-*
	touch $@

$(LINKED): .venv/installed
	$(INSTALL) --no-deps --no-build-isolation -e .
	$(BIN)/python -m compileall -q build
	rm -f .venv/linked-*
	touch $@
