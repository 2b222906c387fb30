# Needs Python 3.11 or later. Every target builds .venv first, from the lock file.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: reproduce test results bench lab lock

# make reproduce PARAMS=params/detc_paper.yaml
reproduce: .venv/ready
	$(BIN)/zslkit reproduce $(PARAMS)

# Two tests run at once, and idle threads of one would spin on the other's core.
test: export OMP_NUM_THREADS = 1
test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadgroup --nbval-lax --nbval-current-env notebooks tests

# Writes docs/results.md. make results STUDIES='vzsl flo'
results: .venv/ready
	$(BIN)/python -m studies $(STUDIES)

# make bench BENCH='steps --device cuda'
bench: .venv/ready
	$(BIN)/python -m benchmarks $(BENCH)

lab: .venv/ready
	$(BIN)/jupyter lab notebooks

# pip would compile the bytecode on one core, and that of large folders that are hardly used too.
UNUSED := /(tests|transformers/models|torch/testing/_internal)/
.venv/ready: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -r requirements.lock
	$(BIN)/python -c 'import compileall, re; compileall.compile_dir(".venv/lib", rx=re.compile("$(UNUSED)"), quiet=2, workers=0)'
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q zslkit
	touch $@

# Rewrites the lock file from the ranges in pyproject.toml. torch stays at TORCH. Its GPU
# libraries differ by platform and torch pins them itself, so they are left out. soupsieve 3
# needs Python 3.11.5, and Debian 12 has 3.11.2.
TORCH ?= 2.13.0
lock:
	$(PYTHON) -m venv --clear .venv/lock
	.venv/lock/bin/python -m pip install --quiet torch==$(TORCH) 'soupsieve<3' '.[lab,extract,tune,cluster,dev]'
	.venv/lock/bin/python -m pip freeze --exclude zslkit > .venv/lock/frozen
	{ echo '# Written by `make lock`.'; \
	  sed -E -e 's/\+(cpu|cu[0-9]+)$$//' -e '/^(nvidia-|cuda-|triton)/d' .venv/lock/frozen; \
	} > requirements.lock
	rm -r .venv/lock
