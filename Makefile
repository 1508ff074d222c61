# A thin front: each target sets up what it needs, then calls the command line or a test runner.

PYTHON ?= python3
NET ?= toy
BIN := .venv/bin
SYSTEM := PYTHON='$(PYTHON)' sh torquic/build/system.sh install
VENV := PYTHON='$(PYTHON)' sh scripts/venv.sh
RUN_NEEDS := python c tor rust boringssl namespaces

# Settings reach the recipes through the environment, so neither make nor the shell interprets them.
$(foreach name,NET ENGINE VARIANTS SEEDS PRECISION MAX_SEEDS OUT BENCH PAPER SIZE PARTS TOR JOBS INPUTS,\
  $(eval override $(name) := $$(value $(name)))$(eval export $(name)))
option = $(if $($(1)),--$(2)="$$$(1)")
inputs = $(if $(INPUTS),--set=network.tornettools.inputs="$$INPUTS")

.PHONY: help setup simulate reproduce figures notebooks bench test test-slow test-tor lint lock system lint-tools

help:
	@echo 'make setup        install what is missing and build everything'
	@echo 'make simulate     NET=toy [ENGINE= VARIANTS= SEEDS= PRECISION= MAX_SEEDS= INPUTS= OUT=]  run an experiment'
	@echo 'make reproduce    PAPER=NAME [SIZE=full PARTS= TOR= JOBS= SEEDS= INPUTS= OUT=]  repeat a paper'
	@echo 'make figures      OUT=DIR  analyse its results again'
	@echo 'make notebooks    OUT=DIR  open the notebooks on its results'
	@echo 'make bench        [BENCH=NAME]  run the scripts in bench/'
	@echo 'make test         routine tests; also test-slow, and test-tor for those of Tor itself'
	@echo 'make lint         every linter'
	@echo 'make lock         bring constraints.txt in line with pyproject.toml; needs uv'

system:
	@$(SYSTEM) $(RUN_NEEDS)

lint-tools:
	@$(SYSTEM) $(RUN_NEEDS) lint

.venv/installed: pyproject.toml constraints.txt | system
	@$(VENV)
	@touch $@

.venv/campaign: .venv/installed
	@$(SYSTEM) campaign
	@$(VENV) campaign
	@touch $@

.venv/notebooks: .venv/installed
	@$(VENV) notebooks
	@touch $@

.venv/dev: .venv/campaign
	@$(VENV) dev
	@touch $@

setup: .venv/campaign
	@$(BIN)/torquic build

simulate: .venv/installed
	@$(BIN)/torquic simulate $(call option,ENGINE,engine) $(call option,VARIANTS,variants) \
	  $(call option,SEEDS,seeds) $(call option,PRECISION,precision) \
	  $(call option,MAX_SEEDS,max-seeds) $(call option,OUT,out) $(inputs) -- "$$NET"

reproduce: .venv/$(if $(filter-out 1,$(JOBS)),campaign,installed)
	@$(BIN)/torquic reproduce $(call option,SIZE,size) $(call option,PARTS,parts) \
	  $(call option,TOR,tor) $(call option,JOBS,jobs) $(call option,ENGINE,engine) \
	  $(call option,SEEDS,seeds) $(call option,OUT,out) $(inputs) \
	  -- "$${PAPER:?name one: engler, heijligers, kist, quux, quictor or torquic}"

figures: .venv/installed
	@$(BIN)/torquic analyze -- "$${OUT:?name the results folder: make figures OUT=DIR}"

notebooks: .venv/notebooks
	@$(BIN)/torquic notebooks -- "$${OUT:?name the results folder: make notebooks OUT=DIR}"

bench: setup .venv/dev
	@sh scripts/bench.sh $(BIN)/python "$$BENCH"

test: setup .venv/dev
	$(BIN)/python -m torquic.build test-rust
	$(BIN)/pytest -m 'not slow and not realtime' -n "$$(nproc)" --maxprocesses 8 --dist loadfile; \
	  first=$$?; $(BIN)/pytest -m 'not slow and realtime' && exit $$first

test-slow: setup .venv/dev
	$(BIN)/pytest -m slow

test-tor: .venv/installed
	$(BIN)/python -m torquic.build test-tor

# uv keeps each version that constraints.txt holds, unless pyproject.toml now excludes it.
lock:
	uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
	  --no-annotate --custom-compile-command 'make lock' --output-file constraints.txt

lint: lint-tools .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	find . -name .venv -prune -o -name '*.sh' -exec shellcheck .ci/run {} +
	$(BIN)/python -m torquic.build lint
