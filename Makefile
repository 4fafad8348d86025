# Needs only python3 (3.11 or later), make and the package registries. `make help` lists the targets.

PYTHON ?= python3
OUT := results/refit
# Only the command line sets these: an exported DATA or ARGS belongs to some other program.
DATA :=
ARGS :=

# Every path here is relative, so the checkout's own may hold spaces. The user's paths reach
# the shell as variables, so they may hold quotes too.
BIN := .venv/bin
TSUGA := $(BIN)/python -m tsuga
JUPYTER := PATH="$$PWD/$(BIN):$$PATH" jupyter
# zsh and dash leave the tilde of DATA=~/plots.csv alone; <> marks the start of the path.
untilde = $(subst <>,,$(subst <>~/,$(HOME)/,<>$1))
export DATA_PATH := $(call untilde,$(value DATA))
export OUT_PATH := $(call untilde,$(value OUT))
unexport DATA OUT ARGS

# A study file's own `out` yields only to an OUT on the command line.
OUT_FLAG = $(if $(filter file,$(origin OUT)),--default-out,--out)
REAL_DATA = $(if $(value DATA),"$$DATA_PATH",data/treedata.csv)
CASE_STUDY = $(TSUGA) run $(REAL_DATA) --species "Tsuga canadensis" --priors lecture \
	--label 'tot_annual_pp=Precipitation (mm)'
LECTURE := --models pooled,unpooled,hierarchical,hierarchical_intercept --no-repair

.PHONY: all case-study refit overlap validate bench notebook notebooks test lint lock clean help
.NOTPARALLEL:

all: .venv/has-base ## Set up, then analyse the bundled simulated survey (the default)
	$(TSUGA) run data/simulated_survey.csv --out results/simulated

case-study: .venv/has-base ## Analyse the real Tsuga data: downloaded, or DATA=file
	$(if $(value DATA),,$(BIN)/python -m tsuga.study.datasets)
	$(CASE_STUDY) $(LECTURE) --out results/case-study/lecture
	$(CASE_STUDY) --out results/case-study/all

refit: $(if $(value DATA),.venv/has-base) ## Analyse your own data: DATA=file or study.toml [OUT=folder] [ARGS='options']
	$(if $(value DATA),,$(error Name your file: make refit DATA=plots.csv [OUT=folder] [ARGS='options']))
	$(TSUGA) run "$$DATA_PATH" $(OUT_FLAG) "$$OUT_PATH" $(value ARGS)

overlap: .venv/has-neural ## Run the Bayes factor experiments
	$(TSUGA) overlap all --out results/overlap

validate: .venv/has-base ## Run simulation-based calibration: [ARGS='--only CASE']
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/validate.py $(value ARGS)

bench: .venv-bench/has-bench ## Time tsuga beside its peers: [DATA=file] [ARGS='options']
	.venv-bench/bin/python benchmarks/run.py $(if $(value DATA),--data "$$DATA_PATH") $(value ARGS)

notebook: .venv/has-notebooks ## Open the notebooks in JupyterLab
	$(JUPYTER) lab notebooks

notebooks: .venv/has-notebooks ## Execute every notebook, leaving its file unchanged
	$(JUPYTER) execute --kernel_name=python3 notebooks/*.ipynb

test: .venv/has-dev ## Run the tests: [ARGS='pytest options']
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(value ARGS)

lint: .venv/has-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-annotate --custom-compile-command "make lock"

lock: .venv/has-dev ## Pin the dependencies again, after a change to pyproject.toml
	$(LOCK) --extra dev --extra notebooks --output-file requirements/main.txt $(value ARGS)
	$(LOCK) --extra bench --output-file requirements/bench.txt $(value ARGS)

clean: ## Remove the environments and tool caches; results and data stay
	rm -rf .venv .venv-bench .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
	find benchmarks src tests -name __pycache__ -prune -exec rm -r {} +

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-11s %s\n", $$1, $$2}' Makefile

# $(call install,ENVIRONMENT,LOCK,PACKAGE). The stamp comes last, so a failed set-up is tried again.
define install
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"tsuga needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	test -x $1/bin/pip || $(PYTHON) -m venv $1
	$1/bin/python -m pip install --quiet --disable-pip-version-check -c $2 -e '$3'
	@touch $@
endef

.venv/has-base: pyproject.toml requirements/main.txt
	$(call install,.venv,requirements/main.txt,.)

.venv/has-%: pyproject.toml requirements/main.txt
	$(call install,.venv,requirements/main.txt,.[$*])

# The peers have an environment of their own, so that they hold back no library of tsuga's.
.venv-bench/has-bench: pyproject.toml requirements/bench.txt
	$(call install,.venv-bench,requirements/bench.txt,.[bench])
