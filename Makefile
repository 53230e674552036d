PYTHON ?= python3
BIN := .venv/bin
# Puts a Java that scripts/ensure-java.sh installed in .jdk ahead of an older one.
WITH_JAVA = [ ! -d .jdk ] || export JAVA_HOME=$(CURDIR)/.jdk/lib/jvm;

.PHONY: demo test lint test-cluster test-spark35 env tools

demo: .venv/installed  ## Factorize a small generated matrix and write its report. Needs no Java.
	$(BIN)/sparkbmf generate demo/labels --rows 5000 --cols 200 --rank 8 --names --overwrite
	$(BIN)/sparkbmf factorize demo/labels demo/model --rank 8 --overwrite
	$(BIN)/sparkbmf report demo/model

test: lint tools  ## Lint, check types, and run the quick tests, on both engines.
	$(WITH_JAVA) $(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-cluster: .venv/installed tools  ## The slow tests: a real cluster, kills, Connect, installs.
	$(WITH_JAVA) $(BIN)/pytest -m cluster

test-spark35: .venv-spark35/installed tools  ## The tests that use Spark, on Spark 3.5.
	$(WITH_JAVA) .venv-spark35/bin/pytest -m "spark and not cluster"

env: .venv/installed  ## The executors' environment, without pyspark.
	$(BIN)/python scripts/pack_env.py dist/sparkbmf-env.tar.gz

tools:
	scripts/ensure-java.sh
	scripts/ensure-chromium.sh

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv-spark35/installed: pyproject.toml
	$(PYTHON) -m venv .venv-spark35
	.venv-spark35/bin/pip install --quiet --editable . 'pyspark==3.5.*' chispa hypothesis pytest
	touch $@
