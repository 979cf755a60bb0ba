# Everything is installed into .venv.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: run words test lint

# Options for the service go in ARGS: make run ARGS="--port 9000"
run: .venv/serving | chair.stl
	$(BIN)/anypose serve $(ARGS)

# As `run`, with a model that knows words. The first time, it is downloaded and converted.
words: words/manifest.json | chair.stl
	$(BIN)/anypose serve --model modelnet40-compact --model words $(ARGS)

test: .venv/developing
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# mypy and import-linter find packages by folder name, so they get a folder of links.
lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing/anypose
	for package in model service training; do ln -sfn ../../../$$package build/typing/anypose/$$package; done
	MYPYPATH=build/typing $(BIN)/mypy -p anypose
	PYTHONPATH=build/typing $(BIN)/lint-imports

words/manifest.json: | .venv/importing
	$(BIN)/anypose-train import google/siglip-base-patch16-224 --out words

chair.stl: | .venv/serving
	$(BIN)/anypose sample chair

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/serving: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/importing: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[words]'
	touch $@ .venv/serving

.venv/developing: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[words,step,e57,test,lint]'
	touch $@ .venv/importing .venv/serving
