# Every target sets up what it needs in .venv. Only Python 3.11+ and a C compiler are assumed;
# wheel, lint, sanitize, coverage and the checks also need the system packages that .ci/run lists.
PYTHON ?= python3
VENV ?= .venv
RUN := $(VENV)/bin/python
EXTENSION := gpustat/_core.abi3.so
SOURCES := $(shell find csrc kernels -type f) setup.py tools/sources.py

# The number of test processes. auto means one for each core, or one in all if there is a GPU.
JOBS ?= auto

# The tests start hundreds of Python processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.NOTPARALLEL:
.PHONY: demo test coverage docs benchmark wheel build lint analyse sanitize clean
.PHONY: check-kernels check-hardening check-wheel check-install check-platforms check-workflows

demo: $(VENV)/has-demo build
	$(RUN) docs/examples/demo.py

# Work stealing gives each process runs of consecutive tests, which share fixtures and kernels.
# The processes fill the cores, so more BLAS threads would only spin.
test coverage: export OPENBLAS_NUM_THREADS ?= 1
PARALLEL := --numprocesses=$(JOBS) --maxprocesses=8 --dist=worksteal

test: $(VENV)/has-test build
	$(RUN) -m pytest $(PARALLEL) --durations=20 --junitxml=build/junit.xml $(ARGS)

coverage: $(VENV)/has-coverage
	$(RUN) -m tools.measure_coverage $(PARALLEL) $(ARGS)

docs: $(VENV)/has-docs build
	$(RUN) -m sphinx -W --keep-going -b html docs build/docs

benchmark: $(VENV)/has-test build
	$(RUN) -m benchmarks $(ARGS)

wheel: $(VENV)/has-wheel
	$(RUN) -m tools.wheel

lint: $(VENV)/has-lint build
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy
	$(RUN) -m tools.check_c lint

analyse: $(VENV)/has-lint
	$(RUN) -m tools.check_c analyse

sanitize: $(VENV)/has-test
	$(RUN) -m tools.check_c sanitize

check-kernels: $(VENV)/has-test
	$(RUN) -m tools.check_c kernels

check-hardening: $(VENV)/has-test
	$(RUN) -m tools.check_hardening

check-wheel: $(VENV)/has-wheel
	$(RUN) -m tools.check_install wheel

check-install: $(VENV)/has-wheel
	$(RUN) -m tools.check_install

check-platforms: $(VENV)/has-wheel
	$(RUN) -m tools.check_platforms windows aarch64

check-workflows: $(VENV)/has-wheel
	$(RUN) -m tools.check_platforms workflows

build: $(EXTENSION)

$(RUN):
	$(PYTHON) -m venv $(VENV)

# An editable install builds the extension in place, where Python started here looks for it.
$(VENV)/has-%: pyproject.toml | $(RUN)
	$(RUN) -m pip install --quiet --editable '.[$*]'
	touch $@

# Installs every extra with one build of the extension. Most of their modules are never imported,
# so each is compiled to bytecode when it first is.
$(VENV)/has-dev: pyproject.toml | $(RUN)
	$(RUN) -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@ $(addprefix $(VENV)/has-,coverage docs lint test wheel)

$(EXTENSION): $(SOURCES) | $(RUN)
	$(RUN) -m pip install --quiet --editable .

clean:
	rm -rf build dist $(EXTENSION) *.egg-info
