# Every target sets up what it needs in .venv. Only Python 3.11+ and a C compiler are assumed;
# wheel, lint, sanitize and the checks also need the system packages that .ci/run lists.
PYTHON ?= python3
VENV ?= .venv
RUN := $(VENV)/bin/python
EXTENSION := gpustat/_core.abi3.so
SOURCES := $(shell find csrc kernels -type f) setup.py tools/sources.py

.NOTPARALLEL:
.PHONY: demo test benchmark wheel build lint sanitize clean
.PHONY: check-kernels check-hardening check-install check-platforms

demo: $(VENV)/has-demo build
	$(RUN) docs/examples/demo.py

test: $(VENV)/has-test build
	$(RUN) -m pytest $(ARGS)

benchmark: $(VENV)/has-test build
	$(RUN) -m benchmarks $(ARGS)

wheel: $(VENV)/has-wheel
	$(RUN) -m tools.wheel

lint: $(VENV)/has-lint build
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy
	$(RUN) -m tools.check_c lint

sanitize: $(VENV)/has-test
	$(RUN) -m tools.check_c sanitize

check-kernels: $(VENV)/has-test
	$(RUN) -m tools.check_c kernels

check-hardening: $(VENV)/has-test
	$(RUN) -m tools.check_hardening

check-install: $(VENV)/has-wheel
	$(RUN) -m tools.check_install

check-platforms: $(VENV)/has-wheel
	$(RUN) -m tools.check_platforms

build: $(EXTENSION)

$(RUN):
	$(PYTHON) -m venv $(VENV)

# An editable install builds the extension in place, where Python started here looks for it.
$(VENV)/has-%: pyproject.toml | $(RUN)
	$(RUN) -m pip install --quiet --editable '.[$*]'
	touch $@

# All at once, with one build of the extension.
$(VENV)/has-dev: pyproject.toml | $(RUN)
	$(RUN) -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/has-lint $(VENV)/has-test $(VENV)/has-wheel

$(EXTENSION): $(SOURCES) | $(RUN)
	$(RUN) -m pip install --quiet --editable .

clean:
	rm -rf build dist $(EXTENSION) *.egg-info
